//go:build k8s

package k8s_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/sim"
)

const (
	// allowedDelay is how much longer than with run.sh anything may take.
	allowedDelay = 2 * time.Second
	// offlineTimeout shortens runner-init's wait for a heartbeat, and deafLimit is how long a deaf runner is watched.
	offlineTimeout = 20 * time.Second
	deafLimit      = 3 * offlineTimeout
)

// The two sides, as flags for helm. Both have an hour's grace period.
var (
	stockValues = []string{
		"--set=template.spec.terminationGracePeriodSeconds=3600",
		`--set-json=template.spec.containers=[{"name": "runner", "image": "` + stockImage + `", "command": ["/home/runner/run.sh"]}]`,
	}
	ourValues = []string{
		"--values=../../deploy/arc/values.yaml", "--set=template.spec.containers[0].image=" + realImage,
		"--set=template.spec.containers[0].envFrom[0].configMapRef.name=timeouts",
	}
)

// arcScenario is one row of the table. Its rounds alternate between the two
// entrypoints, so that a busy moment hits both alike.
type arcScenario struct {
	name string
	// timed says what outcome.took measures.
	timed  string
	rounds int
	play   func(*scaleSet) arcOutcome
	// want is what becomes of the job under runner-init, whatever run.sh does.
	want sim.JobState
	// mayFail is how many of its pods may exit with another code than 0.
	mayFail int
}

// arcOutcome is what one round came to.
type arcOutcome struct {
	// job is empty where none was to run.
	job  sim.JobState
	took time.Duration
	// exitCodes are those of the round's pods, and ghosts are the registrations that outlived them.
	exitCodes []int
	ghosts    int
}

func TestUnderARC(t *testing.T) {
	installARC(t)

	var table strings.Builder
	table.WriteString("| Scenario | Time, as the median | `run.sh` | runner-init |\n|---|---|---|---|\n")
	for _, scenario := range []arcScenario{
		{name: "A job", timed: "Queued to started", rounds: 5, play: (*scaleSet).serveJob, want: sim.Succeeded},
		{name: "A dead config", timed: "Queued to started", rounds: 5, play: (*scaleSet).startWithDeadConfig, want: sim.Succeeded},
		{name: "A deaf listener", timed: "Queued to started", rounds: 1, play: (*scaleSet).deafenListener, want: sim.Succeeded, mayFail: 1},
		{name: "A deletion in a job", rounds: 1, play: (*scaleSet).deletePodInJob, want: sim.Succeeded},
		{name: "A scale-down of 3", timed: "Cancelled to no pods", rounds: 3, play: (*scaleSet).scaleDown},
	} {
		t.Run(scenario.name, func(t *testing.T) {
			stockSet, ourSet := newScaleSet(t, stockValues...), newScaleSet(t, ourValues...)
			var stock, ours arcOutcomes
			for range scenario.rounds {
				stock, ours = append(stock, stockSet.play(scenario)), append(ours, ourSet.play(scenario))
			}
			t.Logf("run.sh: %+v\nrunner-init: %+v", []arcOutcome(stock), []arcOutcome(ours))
			fmt.Fprintf(&table, "| %s | %s | %v | %v |\n", scenario.name, scenario.timed, stock, ours)
			for _, fault := range scenario.judge(stock, ours) {
				t.Error(fault)
			}
		})
	}
	fmt.Printf("\n%s\n", &table)
}

// judge returns the ways in which runner-init falls short of the scenario's aim, or of run.sh.
func (s arcScenario) judge(stock, ours arcOutcomes) (faults []string) {
	for _, outcome := range ours {
		if outcome.job != s.want {
			faults = append(faults, fmt.Sprintf("the job is %s, want %s", outcome.job, s.want))
		}
	}
	if ours.ghosts() > stock.ghosts() {
		faults = append(faults, fmt.Sprintf("%d registrations are left, and %d with run.sh", ours.ghosts(), stock.ghosts()))
	}
	if ours.failedPods() > s.mayFail {
		faults = append(faults, fmt.Sprintf("the pods exited with %v, want at most %d failures", ours.exitCodes(), s.mayFail))
	}
	// Where run.sh does not get the job done, its time sets no standard.
	if stock[0].job == s.want && ours.median() > stock.median()+allowedDelay {
		faults = append(faults, fmt.Sprintf("it took %v, and %v with run.sh", ours.median(), stock.median()))
	}
	return faults
}

type arcOutcomes []arcOutcome

func (o arcOutcomes) median() time.Duration {
	return slices.SortedFunc(slices.Values(o), func(a, b arcOutcome) int { return int(a.took - b.took) })[len(o)/2].took
}

func (o arcOutcomes) ghosts() int { return o[len(o)-1].ghosts }

func (o arcOutcomes) exitCodes() (codes []int) {
	for _, outcome := range o {
		codes = append(codes, outcome.exitCodes...)
	}
	return codes
}

func (o arcOutcomes) failedPods() int {
	return len(slices.DeleteFunc(o.exitCodes(), func(code int) bool { return code == 0 }))
}

// String is a cell of the table.
func (o arcOutcomes) String() string {
	var parts []string
	for _, outcome := range o {
		if part := "job " + string(outcome.job); outcome.job != "" && !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	if o.median() > 0 {
		parts = append(parts, fmt.Sprintf("%.1f s", o.median().Seconds()))
	}
	if codes := slices.Compact(slices.Sorted(slices.Values(o.exitCodes()))); len(codes) > 0 {
		parts = append(parts, "exit "+strings.ReplaceAll(strings.Trim(fmt.Sprint(codes), "[]"), " ", " or "))
	}
	if o.ghosts() > 0 {
		parts = append(parts, fmt.Sprint(o.ghosts(), " still registered"))
	}
	return strings.Join(parts, ", ")
}

// play runs one round, which starts and ends with no pod.
func (s *scaleSet) play(scenario arcScenario) arcOutcome {
	s.t.Helper()
	earlier := s.exits.all()
	outcome := scenario.play(s)
	s.poll("ARC to remove its runners", func() bool { return len(s.kubectl("get", "ephemeralrunners,pods", "--output=name")) == 0 })
	for name, exit := range s.exits.all() {
		if _, isOld := earlier[name]; !isOld {
			outcome.exitCodes = append(outcome.exitCodes, exit.ExitCode)
		}
	}
	outcome.ghosts = len(s.GitHub.Runners())
	return outcome
}

// serveJobWithin gives up on a job that has not ended within the limit, and cancels it.
func (s *scaleSet) serveJobWithin(limit time.Duration) arcOutcome {
	s.t.Helper()
	queued := time.Now()
	id := s.GitHub.Queue(sim.Steps(sim.Shell("true")))
	s.poll("the job to end", func() bool { return !s.GitHub.Job(id).Ended.IsZero() || time.Since(queued) > limit })
	job := s.GitHub.Job(id)
	if job.Started.IsZero() {
		s.GitHub.Cancel(id)
		return arcOutcome{job: sim.JobState(fmt.Sprintf("still %s after %.0f s", job.State, limit.Seconds()))}
	}
	return arcOutcome{job: job.State, took: job.Started.Sub(queued)}
}

func (s *scaleSet) serveJob() arcOutcome { return s.serveJobWithin(patience / 2) }

func (s *scaleSet) startWithDeadConfig() arcOutcome {
	s.GitHub.KillNextJITConfig()
	return s.serveJob()
}

// deafenListener leaves every poll of the first session unanswered.
func (s *scaleSet) deafenListener() arcOutcome {
	sessions := 0
	s.GitHub.Intercept(func(call sim.Call) (sim.Fault, bool) {
		if call.Endpoint == sim.CreateSession {
			sessions++
		}
		return sim.Fault{Hang: true}, call.Endpoint == sim.Poll && sessions == 1
	})
	return s.serveJobWithin(deafLimit)
}

// deletePodInJob deletes the pod as a node's drain does, with the pod's own grace period.
func (s *scaleSet) deletePodInJob() arcOutcome {
	s.t.Helper()
	id := s.GitHub.Queue(sim.Steps(sim.Hold(), sim.Sleep(15*time.Second)))
	s.Await("the job to start", func() bool { return s.GitHub.Job(id).Holding })
	s.kubectl("delete", "pods", "--all", "--wait=false")
	s.GitHub.Release(id)
	s.Await("the job to end", func() bool { return !s.GitHub.Job(id).Ended.IsZero() })
	return arcOutcome{job: s.GitHub.Job(id).State}
}

// scaleDown cancels the jobs of three idle runners, whom ARC then removes from GitHub and deletes.
func (s *scaleSet) scaleDown() arcOutcome {
	s.t.Helper()
	var jobs []sim.JobID
	for range 3 {
		jobs = append(jobs, s.GitHub.Queue(sim.Job{Runner: "a runner that never comes"}))
	}
	s.Await("three runners to listen", func() bool {
		return len(slices.DeleteFunc(s.GitHub.Runners(), func(r sim.Runner) bool { return r.Polls == 0 })) == len(jobs)
	})
	cancelled := time.Now()
	for _, id := range jobs {
		s.GitHub.Cancel(id)
	}
	s.awaitNoPods()
	return arcOutcome{took: time.Since(cancelled)}
}
