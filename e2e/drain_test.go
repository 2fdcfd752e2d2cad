//go:build linux

package e2e_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// cancelTime stands for the 11 to 17 s that the real listener takes to cancel a job.
const cancelTime = time.Second

// drain asks a busy supervisor to stop, and returns the time just before it did.
func drain(s *harness.Supervisor) time.Time {
	asked := time.Now()
	s.Signal(syscall.SIGTERM)
	s.AwaitState("draining")
	return asked
}

func wantSpared(t *testing.T, r *harness.Rig, job sim.JobRecord) {
	t.Helper()
	for _, process := range r.GitHub.Processes(sim.Run, sim.Worker) {
		for _, got := range process.Signals {
			if got.Time.Before(job.Ended) {
				t.Errorf("the %s process got %v before the job's end was reported", process.Command, got.Signal)
			}
		}
	}
}

// actions/runner#3308: SIGTERM cancels the job.
func TestDrainSparesTheJob(t *testing.T) {
	t.Parallel()
	each(t, waysThatRemove, func(t *testing.T, register way) {
		r, s := startIdle(t, register.with(unhurried))
		id := r.HoldJob(sim.Job{})
		drain(s)

		s.AwaitLog("9m40s", "RUNNER_INIT_GRACE_PERIOD")
		wantParts(t, s.WantHTTP("/readyz", http.StatusServiceUnavailable), "draining")
		s.WantHTTP("/livez", http.StatusOK)
		awaitPolls(r, 3)
		job := finishJob(r, id)

		s.AwaitExit(harness.StopRequested)
		wantSpared(t, r, job)
		r.WantNoRunners()
	})
}

// Without credentials no refusal from GitHub can reveal the job.
func TestDrainWithoutCredentials(t *testing.T) {
	t.Parallel()
	type setting struct {
		register way
		before   sim.Act
		options  []harness.Option
	}
	each(t, map[string]setting{
		"JIT config": {register: viaJIT},
		"files":      {register: viaFiles},
		"as PID 1":   {register: viaJIT, options: []harness.Option{harness.AsPID1()}},
		"only the worker shows the job": {
			register: viaJIT, before: sim.Act{Stdout: []byte("a line with no end, which hides the next")},
		},
	}, func(t *testing.T, c setting) {
		r, s := startIdle(t, c.register.with(unhurried), c.options...)
		order(r, c.before)
		s.Await("the output", func() bool { return strings.Contains(s.Output(), string(c.before.Stdout)) })
		id := r.HoldJob(sim.Job{})
		drain(s)
		awaitPolls(r, 3)
		finishJob(r, id)
		s.AwaitExit(harness.StopRequested)
	})
}

// A terminal signals the whole foreground process group.
func TestCtrlCDoesNotReachTheListener(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaJIT.with(unhurried))
	id := r.HoldJob(sim.Job{})
	mustDo(t, syscall.Kill(-s.PID(), syscall.SIGINT))
	s.AwaitState("draining")
	awaitPolls(r, 2)
	job := finishJob(r, id)
	s.AwaitExit(harness.StopRequested)
	wantSpared(t, r, job)
}

func TestDrainSparesAJobThatOnlyGitHubKnowsOf(t *testing.T) {
	t.Parallel()
	each(t, waysThatRemove, func(t *testing.T, register way) {
		r, s := startIdle(t, register.with(unhurried))
		deliver := r.GitHub.Inject(sim.To(sim.AcquireJob), sim.Always, sim.ServerError())
		id := r.GitHub.Queue(sim.Steps(sim.Hold()))
		r.AwaitJob(id, sim.Assigned)

		drain(s)
		r.Await("the refusal", func() bool {
			return len(r.GitHub.Calls(func(c sim.Call) bool { return c.Status == http.StatusUnprocessableEntity })) > 0
		})
		deliver()
		r.AwaitJob(id, sim.Running)
		awaitPolls(r, 3)
		job := finishJob(r, id)

		s.AwaitExit(harness.StopRequested)
		wantSpared(t, r, job)
		r.WantNoRunners()
	})
}

// The listener prints a job's start while the request to remove it is still open.
func TestDrainSparesAJobThatStartsDuringASlowRemoval(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT.with(unhurried))
	r.GitHub.Inject(sim.To(sim.DeleteRunner), 1, sim.Fault{Hang: true})
	s.Signal(syscall.SIGTERM)
	r.AwaitCalls(sim.To(sim.DeleteRunner), 1)

	id := r.HoldJob(sim.Job{})
	awaitPolls(r, 30) // past the 5 s that the removal may take
	finishJob(r, id)
	s.AwaitExit(harness.StopRequested)
	r.WantNoRunners()
}

// GitHub counts a runner as busy for minutes after an earlier life died in a job.
func TestDrainEndsWhenNoJobFollowsARefusal(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT.with(harness.Env{"RUNNER_INIT_GRACE_PERIOD": "22s"}))
	r.GitHub.SetPresence(r.OnlyRunner().ID, true, true)
	s.Stop()
}

func TestDrainCancelsTheJobWhenItsTimeIsUp(t *testing.T) {
	t.Parallel()
	type budget struct {
		env   harness.Env
		share time.Duration
	}
	each(t, map[string]budget{
		"all but 20 s": {harness.Env{"RUNNER_INIT_GRACE_PERIOD": "22s"}, 2 * time.Second},
		"ephemeral":    {harness.Env{"RUNNER_INIT_GRACE_PERIOD": "21s", "RUNNER_EPHEMERAL": "true"}, time.Second},
		"no share":     {harness.Env{"RUNNER_INIT_GRACE_PERIOD": "20s"}, 0},
	}, func(t *testing.T, c budget) {
		r, s := startIdle(t, viaPAT.with(c.env))
		id := r.HoldJob(sim.Job{CancelTime: cancelTime})
		asked := drain(s)

		s.AwaitExit(harness.JobInterrupted).Names("RUNNER_INIT_GRACE_PERIOD")
		r.AwaitJob(id, sim.Cancelled)
		r.WantNoRunners()
		if had := r.GitHub.Processes(sim.Run)[0].Signals[0].Time.Sub(asked); had < c.share {
			t.Errorf("the job had %v, want %v", had, c.share)
		}
	})
}

func TestSecondSignalCancelsTheJob(t *testing.T) {
	t.Parallel()
	each(t, map[string]sim.Job{
		"running":                  {Steps: []sim.Step{sim.Hold()}},
		"slower to cancel than 5s": {Steps: []sim.Step{sim.Hold()}, CancelTime: 6 * time.Second},
		"no worker yet":            {Mishap: sim.NoWorker},
	}, func(t *testing.T, job sim.Job) {
		r, s := startIdle(t, viaPAT.with(unhurried))
		id := r.GitHub.Queue(job)
		s.AwaitState("busy")
		drain(s)
		s.Signal(syscall.SIGINT)

		s.AwaitExit(harness.JobInterrupted)
		r.AwaitJob(id, sim.Cancelled)
		r.WantNoRunners()
	})
}

func TestExitComesWithinTheGracePeriod(t *testing.T) {
	t.Parallel()
	const grace = 12 * time.Second
	r := harness.New(t)
	r.GitHub.Script(sim.Run, 1, sim.Behaviour{IgnoreSignals: true})
	r.GitHub.Inject(sim.To(sim.DeleteRunner), sim.Always, sim.Fault{Hang: true})
	env := hook(t, r, "post-stop.d/slow", "sleep 600")
	s := r.Start(withPAT.With(env).With(harness.Env{"RUNNER_INIT_GRACE_PERIOD": grace.String()}))
	wantWarning(t, s, "RUNNER_INIT_GRACE_PERIOD")
	r.HoldJob(sim.Job{})

	asked := drain(s)
	if took := s.AwaitExit(harness.JobInterrupted).At.Sub(asked); took >= grace {
		t.Errorf("the exit came %v after SIGTERM, when SIGKILL would have come after %v", took, grace)
	}
}

func TestDrainEndsWithTheJob(t *testing.T) {
	t.Parallel()
	type ending struct {
		cause func(*harness.Rig, sim.JobID)
		want  harness.Outcome
	}
	each(t, map[string]ending{
		"cancelled by its user": {func(r *harness.Rig, id sim.JobID) { r.GitHub.Cancel(id) }, harness.StopRequested},
		"listener crashes":      {func(r *harness.Rig, _ sim.JobID) { order(r, sim.Crash()) }, harness.JobInterrupted},
		"registration deleted":  {func(r *harness.Rig, _ sim.JobID) { r.GitHub.DropRunner(1) }, harness.JobInterrupted},
		"update waiting": {func(r *harness.Rig, id sim.JobID) {
			r.GitHub.RequestUpdate(sim.Update{Version: nextVersion})
			awaitPolls(r, 2)
			r.GitHub.Release(id)
		}, harness.StopRequested},
	}, func(t *testing.T, c ending) {
		r, s := startIdle(t, viaPAT.with(unhurried))
		id := r.HoldJob(sim.Job{CancelTime: cancelTime})
		drain(s)
		c.cause(r, id)

		s.AwaitExit(c.want)
		r.WantProcesses(sim.Run, 1)
		wantRegistrations(t, r, 1)
		r.WantNoRunners()
	})
}

// Whether the next job starts is a race, and the exit must be true of either outcome.
func TestDrainWithAnotherJobWaiting(t *testing.T) {
	t.Parallel()
	each(t, map[string]way{"PAT": viaPAT, "token": viaToken, "files": viaFiles}, func(t *testing.T, register way) {
		r, s := startIdle(t, register.with(unhurried))
		first := r.HoldJob(sim.Job{})
		second := r.GitHub.Queue(sim.Steps(sim.Sleep(time.Second)))
		drain(s)
		finishJob(r, first)

		s.Wait()
		awaitEnd(r, sim.Run)
		if state := r.GitHub.Job(second).State; state == sim.Cancelled || state == sim.Lost {
			s.AwaitExit(harness.JobInterrupted)
		} else {
			s.AwaitExit(harness.StopRequested)
		}
	})
}

// GitHub can go on refusing the removal for a moment after the job has ended.
func TestRemovalAfterADrainOutwaitsAStaleRefusal(t *testing.T) {
	t.Parallel()
	each(t, map[string]way{"PAT": viaPAT, "token": viaToken}, func(t *testing.T, register way) {
		r, s := startIdle(t, register.with(unhurried))
		id := r.HoldJob(sim.Job{})
		drain(s)
		r.GitHub.Inject(sim.To(sim.DeleteRunner, sim.Unregister), 1, sim.Status(http.StatusUnprocessableEntity, "still running a job"))
		finishJob(r, id)
		s.AwaitExit(harness.StopRequested)
		r.WantNoRunners()
	})
}
