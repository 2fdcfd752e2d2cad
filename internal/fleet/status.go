package fleet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/tidy"
)

// A survey asks this many pods at once, and gives each so long.
const surveyWidth, surveyLimit = 64, 3 * time.Second

// answer is what one pod said when it was asked for its status.
type answer struct {
	pod    *pod
	status health.Status
	// err is nil also for a pod that could not be asked, which has no state.
	err error
}

// survey asks each pod of the selector for its status, once.
func (c *config) survey(ctx context.Context, ask func(context.Context, *pod) (health.Status, error)) ([]answer, error) {
	pods, err := c.cluster.listPods(ctx, c.Selector)
	if err != nil {
		return nil, fmt.Errorf("cannot list the pods: %w", err)
	}
	var asking sync.WaitGroup
	answers, slots := make([]answer, len(pods)), make(chan struct{}, surveyWidth)
	for i, p := range pods {
		answers[i].pod = p
		if p.address == "" || p.runner.State.Terminated != nil || p.runner.State.Waiting != nil {
			continue
		}
		slots <- struct{}{}
		asking.Go(func() {
			defer func() { <-slots }()
			answers[i].status, answers[i].err = ask(ctx, p)
		})
	}
	asking.Wait()
	return answers, nil
}

func (*config) askDirectly(ctx context.Context, p *pod) (health.Status, error) {
	return readStatus(ctx, newPodTransport(), "http://"+p.address+"/status")
}

// askFromAnywhere goes through the API server, which a laptop can reach too. An
// account that may not do that, such as the fleet's own, asks the pod directly.
func (c *config) askFromAnywhere(ctx context.Context, p *pod) (health.Status, error) {
	_, port, _ := net.SplitHostPort(p.address)
	proxied := c.cluster.core.Get().Namespace(p.Namespace).Resource("pods").Name(p.Name + ":" + port).SubResource("proxy").Suffix("status")
	if status, err := readStatus(ctx, c.cluster.transport(), proxied.URL().String()); err == nil {
		return status, nil
	}
	return c.askDirectly(ctx, p)
}

func (c *config) printStatus(ctx context.Context, stdout io.Writer) error {
	answers, err := c.survey(ctx, c.askFromAnywhere)
	if err != nil {
		return err
	} else if len(answers) == 0 {
		say(stdout, "No pod in the namespace %s matches %s.", c.cluster.namespace, c.Selector)
		return nil
	}
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	say(table, "POD\tSTATE\tFOR\tVERSION\tJOBS\tDETAIL")
	for _, a := range answers {
		if s := a.status; s.State != "" {
			age := max(time.Since(s.Since), 0).Round(time.Second)
			say(table, "%s\t%s\t%v\t%s\t%d\t%s", a.pod.Name, s.State, age, cmp.Or(tidy.Line(s.Runner.Version, 12), "-"), s.JobsCompleted, detailOf(s))
		} else {
			state, why := a.whySilent()
			say(table, "%s\t%s\t-\t-\t-\t%s", a.pod.Name, state, why)
		}
	}
	return table.Flush()
}

func detailOf(s health.Status) string {
	switch {
	case s.Job != nil:
		return tidy.Line(tidy.Line(s.Job.Name, 60)+" "+webAddress(s.Job.URL), maxMessage)
	case s.Exit != nil:
		return tidy.Line(s.Exit.Message, maxField)
	default:
		return tidy.Line(s.LastError, maxField)
	}
}

func (a answer) whySilent() (health.State, string) {
	container := a.pod.runner
	switch ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated); {
	case a.err != nil:
		return unknownState, "no status: " + tidy.Line(a.err.Error(), maxField)
	case container.State.Running != nil:
		return unknownState, "it has no health port"
	case ended == nil:
		return unknownState, "its container has not started"
	default:
		if e, found := writtenExit(ended); found {
			return health.Stopped, tidy.Line(e.message, maxField)
		}
		return health.Stopped, fmt.Sprintf("%s, exit code %d", ended.Reason, ended.ExitCode)
	}
}
