//go:build k8s

package k8s_test

import (
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/sim"
)

// With so little CPU, a SIGTERM comes before the program has a handler, and the
// kernel drops it or Go dies of it. The chart's preStop asks for the stop instead.
// Not parallel: the pods are slow enough as it is.
func TestStarvedPodsThatAreDeletedAtOnceAllStop(t *testing.T) {
	c := newChartCluster(t)
	exits := c.watchExits()
	c.install(nil, "replicas=5,resources.limits.cpu=10m")
	c.poll("a container to start", func() bool {
		return strings.Contains(string(c.kubectl("get", "events", "--field-selector=reason=Started", "--output=name")), "runners")
	})
	c.kubectl("scale", "deployment/runners", "--replicas=0")
	c.awaitNoPods()

	stopped := exits.all()
	for _, exit := range stopped {
		c.wantTermination(exit, 0, "stop_requested", "")
	}
	if len(stopped) == 0 {
		t.Error("no container was seen to end")
	}
	c.WantNoRunners()
	t.Logf("%d of 5 containers had started", len(stopped))
}

// A spot node deletes its pods with less time than they ask for, and only the one who deletes knows how much.
func TestJobIsReportedWithinAShorterDeletion(t *testing.T) {
	t.Parallel()
	c := newChartCluster(t)
	exits := c.watchExits()
	c.install(nil, "")
	name := c.awaitReadyPod().Metadata.Name
	job := c.HoldJob(sim.Job{})
	runner := c.OnlyRunner()

	asked := time.Now()
	c.kubectl("exec", name, "--", "runner-init", "stop", "--within", "25s")
	c.kubectl("delete", "pod", name, "--grace-period=25")

	// The preStop and the SIGTERM that follow are the same request, and must not cut the job's 5 s short.
	if ran := c.AwaitJob(job, sim.Cancelled).Ended.Sub(asked); ran < 5*time.Second {
		t.Errorf("the job was cancelled after %v, want all but 20 s of the time", ran)
	}
	c.poll("the pod's exit", func() bool { return exits.all()[name] != termination{} })
	c.wantTermination(exits.all()[name], 19, "job_interrupted", "")
	if removed := c.GitHub.Runner(runner.ID); removed.RemovedBy == "" {
		t.Errorf("the runner is still registered: %+v", removed)
	}
}
