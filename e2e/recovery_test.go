//go:build linux

package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func TestListenerIsRelaunchedAfterACrash(t *testing.T) {
	t.Parallel()
	each(t, map[string]sim.Act{
		"exit 2":                sim.Exit(2, "An error occurred: Error: Internal Server Error"),
		"exit 0 with its files": sim.Exit(0),
		"exit 6":                sim.Exit(6),
		"unhandled exception":   sim.Crash(),
		"SIGKILL":               {Raise: syscall.SIGKILL},
		"stray SIGTERM":         {Raise: syscall.SIGTERM},
	}, func(t *testing.T, crash sim.Act) {
		r, s := startIdle(t, viaJIT)
		order(r, crash)
		s.AwaitReady()
		if got := s.Status().Restarts; got != 1 {
			t.Errorf("%d restarts are reported, want 1", got)
		}
		serveJob(r)
		s.AwaitExit(harness.JobCompleted)
	})
}

func TestNotReadyUntilTheRelaunchedListenerListens(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	r.GitHub.Script(sim.Run, 1, sim.Behaviour{Before: sim.Act{Stall: true}})
	order(r, sim.Crash())
	r.AwaitProcess(sim.Run, 2)

	s.WantHTTP("/readyz", http.StatusServiceUnavailable)
	s.WantHTTP("/livez", http.StatusOK)
	wantRegistrations(t, r, 1)
}

func restartLimit(n int) harness.Env { return harness.Env{"RUNNER_INIT_MAX_RESTARTS": strconv.Itoa(n)} }

func TestRestartLimit(t *testing.T) {
	t.Parallel()
	type loop struct {
		behaviour sim.Behaviour
		want      harness.Outcome
	}
	each(t, map[string]loop{
		"crash at the start":    {sim.Behaviour{Before: sim.Crash()}, harness.ListenerFailed},
		"crash after listening": {sim.Behaviour{Midway: sim.Exit(2)}, harness.ListenerFailed},
		"registration vanishes": {sim.Behaviour{Midway: exitAsDeleted}, harness.RegistrationLost},
		"exit 0 with its files": {sim.Behaviour{Midway: sim.Exit(0)}, harness.RegistrationLost},
		"session conflict":      {sim.Behaviour{Before: sim.Exit(5)}, harness.ListenerStalled},
	}, func(t *testing.T, c loop) {
		r := harness.New(t)
		r.GitHub.Script(sim.Run, sim.Always, c.behaviour)
		r.Start(ephemeralPAT.With(restartLimit(2))).AwaitExit(c.want)
		r.WantProcesses(sim.Run, 3)
		r.WantNoRunners()
	})
}

func TestRelaunchesBackOff(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Script(sim.Run, sim.Always, sim.Behaviour{Before: sim.Crash()})
	r.Start(viaJIT(r).With(restartLimit(3))).AwaitExit(harness.ListenerFailed).Names("injected fault")

	launches := r.GitHub.Processes(sim.Run)
	if span := launches[3].Started.Sub(launches[0].Started); span < time.Second {
		t.Errorf("three relaunches took only %v", span)
	}
}

func TestFinishedJobResetsTheRestartCount(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT.with(restartLimit(1)))
	for jobs := 1; jobs <= 3; jobs++ {
		order(r, sim.Crash())
		r.AwaitProcess(sim.Run, jobs+1)
		serveJob(r)
		awaitJobsCompleted(s, jobs)
	}
}

func TestListenerThatCannotBeStartedAgainFails(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT.with(restartLimit(2)))
	mustDo(t, os.Remove(filepath.Join(r.Home, "bin", "Runner.Listener")))
	order(r, sim.Crash())
	s.AwaitExit(harness.ListenerFailed).Names("Runner.Listener")
	r.WantNoRunners()
}

// myoung34/docker-github-actions-runner#581: each turn of a crash loop left a runner behind.
func TestFatalExitsLeaveNoRunners(t *testing.T) {
	t.Parallel()
	each(t, waysThatRemove, func(t *testing.T, register way) {
		r := harness.New(t)
		r.GitHub.Script(sim.Run, sim.Always, sim.Behaviour{Before: sim.Exit(1, "An error occurred: earlier", "An error occurred: Error: Unauthorized")})
		env := register(r)
		for life := range 5 {
			s := r.Sibling().Start(env.With(harness.Env{"RUNNER_NAME": fmt.Sprint("life-", life)}))
			s.AwaitExit(harness.ListenerFailed).Names("Error: Unauthorized")
		}
		r.WantProcesses(sim.Run, 5)
		r.WantNoRunners()
	})
}

func TestFatalExitKeepsARegistrationThatItDidNotMake(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.To(sim.Poll), sim.Always, sim.Status(http.StatusUnauthorized, ""))
	r.Start(viaFiles(r).With(withPAT)).AwaitExit(harness.ListenerFailed).Names("Unauthorized")
	r.OnlyRunner()
	wantIdentityKept(t, r, true)
}

// actions/actions-runner-controller#1984: a pool took no job, and no pod ever failed.
func TestDeprecatedVersionEndsWithoutARelaunch(t *testing.T) {
	t.Parallel()
	const refusal = "An error occurred: Runner version v2.296.2 is deprecated and cannot receive messages."
	each(t, map[string]sim.Act{
		"exit 1":            sim.Exit(1, refusal),
		"exit 2":            sim.Exit(2, refusal),
		"exit 7":            sim.Exit(7, refusal),
		"exit 7 in silence": sim.Exit(7),
	}, func(t *testing.T, end sim.Act) {
		r := harness.New(t)
		r.Install(r.Home, "2.296.2")
		r.GitHub.Script(sim.Run, 1, sim.Behaviour{Midway: end})
		r.Start(withPAT).AwaitExit(harness.VersionDeprecated).Names("2.296.2")

		r.WantProcesses(sim.Run, 1)
		r.WantNoRunners()
		wantListenerEnv(t, r, harness.Env{"ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE": "1"})
	})
}

var jobWithADaemon = sim.Job{Steps: []sim.Step{sim.Daemon()}, CancelTime: cancelTime}

// mishapsInAJob end a job, and its listener with it.
var mishapsInAJob = map[string]func(*harness.Rig){
	"listener killed":      func(r *harness.Rig) { order(r, sim.Act{Raise: syscall.SIGKILL}) },
	"listener exits 0":     func(r *harness.Rig) { order(r, sim.Exit(0)) },
	"registration deleted": func(r *harness.Rig) { r.GitHub.DropRunner(1) },
}

func TestEphemeralJobThatIsLostIsInterrupted(t *testing.T) {
	t.Parallel()
	each(t, mishapsInAJob, func(t *testing.T, strike func(*harness.Rig)) {
		r, s := startIdle(t, maxJobs(2))
		r.HoldJob(jobWithADaemon)
		strike(r)
		s.AwaitExit(harness.JobInterrupted)
		wantRegistrations(t, r, 1)
		r.WantNoRunners()
	})
}

func TestLastingRunnerRecoversFromALostJob(t *testing.T) {
	t.Parallel()
	each(t, mishapsInAJob, func(t *testing.T, strike func(*harness.Rig)) {
		r, s := startIdle(t, viaPAT)
		r.HoldJob(jobWithADaemon)
		strike(r)

		r.AwaitProcess(sim.Run, 2)
		awaitEnd(r, sim.Worker)
		awaitEnd(r, sim.JobDaemon)
		serveJob(r)
		r.OnlyRunner()
		s.Stop()
	})
}

// The listener cancels its job on the way out, and prints the result that a user's cancellation has.
func TestListenerThatFailsInAJobHasInterruptedIt(t *testing.T) {
	t.Parallel()
	each(t, map[string]func(*harness.Rig){
		"refused poll":  func(r *harness.Rig) { failPolls(r.GitHub, sim.Status(http.StatusUnauthorized, "")) },
		"stray SIGTERM": func(r *harness.Rig) { order(r, sim.Act{Raise: syscall.SIGTERM}) },
	}, func(t *testing.T, strike func(*harness.Rig)) {
		r, s := startIdle(t, viaJIT)
		id := r.HoldJob(sim.Job{CancelTime: cancelTime})
		strike(r)
		r.AwaitJob(id, sim.Cancelled)
		s.AwaitExit(harness.JobInterrupted)
	})
}

// After a death in a job, GitHub holds the session and refuses to remove the runner for up to 15 minutes.
func TestRecoveryWhileGitHubStillCountsTheRunnerAsBusy(t *testing.T) {
	t.Parallel()
	r := harness.NewWith(t, sim.Options{Linger: time.Hour})
	s := r.Start(withPAT)
	r.HoldJob(sim.Job{})
	order(r, sim.Act{Raise: syscall.SIGKILL})
	awaitEnd(r, sim.Run)
	serveJob(r)
	s.Stop()
}
