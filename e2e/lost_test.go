//go:build linux

package e2e_test

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// actions/runner#4726: GitHub drops an idle runner, and the listener's exit 0 looks like success.
func TestDroppedRunnerRegistersAgain(t *testing.T) {
	t.Parallel()
	each(t, waysThatRenew, func(t *testing.T, register way) {
		r, s := startIdle(t, register)
		r.GitHub.DropRunner(1)
		s.AwaitReady()
		if got, want := s.Status().Runner.ID, r.OnlyRunner().ID; got != want {
			t.Errorf("the status names runner %d, want %d", got, want)
		}
		s.Stop()
		r.WantNoRunners()
	})
}

func TestDroppedRunnerThatCannotRegisterIsLost(t *testing.T) {
	t.Parallel()
	each(t, waysWithoutRenew, func(t *testing.T, register way) {
		r, s := startIdle(t, register)
		r.GitHub.DropRunner(1)
		s.AwaitExit(harness.RegistrationLost)
		r.WantProcesses(sim.Run, 1)
	})
}

func TestDroppedRunnerWhosePATWasRevokedIsRejected(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaEphemeralPAT)
	r.GitHub.Revoke(sim.PAT)
	r.GitHub.DropRunner(1)
	s.AwaitExit(harness.RegistrationRejected)
}

func TestEarlierJobDoesNotTurnALossIntoSuccess(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaFiles)
	serveJob(r)
	awaitJobsCompleted(s, 1)
	r.GitHub.DropRunner(1)
	s.AwaitExit(harness.RegistrationLost)
}

// actions/runner#4648: with a slow clock the listener says that its registration was deleted.
func TestWrongClockDeletesNothing(t *testing.T) {
	t.Parallel()
	each(t, map[string]way{"files": viaFiles, "token": viaToken}, func(t *testing.T, register way) {
		r := harness.New(t)
		r.GitHub.Script(sim.Run, 1, sim.Behaviour{Before: sim.WrongClock()})
		env := register(r)
		r.Start(env).AwaitExit(harness.RegistrationLost).Names("clock")
		wantIdentityKept(t, r, true)

		r.Start(env).AwaitReady()
		wantRegistrations(t, r, 1)
	})
}

func TestReusedRegistrationThatSeemsGoneIsReplaced(t *testing.T) {
	t.Parallel()
	each(t, map[string]func(*sim.GitHub){
		"wrong clock": func(github *sim.GitHub) { github.Script(sim.Run, 1, sim.Behaviour{Before: sim.WrongClock()}) },
		"deleted":     func(github *sim.GitHub) { github.DropRunner(1) },
	}, func(t *testing.T, arrange func(*sim.GitHub)) {
		r := harness.New(t)
		env := viaFiles(r).With(withPAT)
		arrange(r.GitHub)
		r.Start(env).AwaitReady()
		r.OnlyRunner()
		wantRegistrations(t, r, 2)
	})
}

// actions/actions-runner-controller#4307: the runner's one job is lost on its way, and the listener stays up.
var lostJobs = map[string]sim.Job{
	"not found":        {Mishap: sim.Vanishes},
	"already acquired": {Mishap: sim.AlreadyAcquired},
	"withdrawn":        {Mishap: sim.Withdrawn},
}

func TestLostJobEndsASuppliedConfig(t *testing.T) {
	t.Parallel()
	each(t, lostJobs, func(t *testing.T, job sim.Job) {
		r, s := startIdle(t, viaJIT)
		r.GitHub.Queue(job)
		s.AwaitExit(harness.RegistrationLost)
	})
}

func TestLostJobLeadsToANewRegistration(t *testing.T) {
	t.Parallel()
	each(t, lostJobs, func(t *testing.T, job sim.Job) {
		r := harness.New(t)
		r.GitHub.Queue(job) // at once, so that the line may precede the watch on _diag
		s := r.Start(ephemeralPAT)
		serveJob(r)
		s.AwaitExit(harness.JobCompleted)
		wantRegistrations(t, r, 2)
		r.WantNoRunners()
	})
}

func TestLostJobIsNoticedWithTheWatchdogOff(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaJIT.with(offlineAfter("off")))
	r.GitHub.Queue(sim.Job{Mishap: sim.Vanishes})
	s.AwaitExit(harness.RegistrationLost)
}

func TestLostJobIsHarmlessToALastingRunner(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	r.AwaitJob(r.GitHub.Queue(sim.Job{Mishap: sim.Vanishes}), sim.Skipped)
	awaitPolls(r, 5)
	serveJob(r)
	awaitJobsCompleted(s, 1)
	r.WantProcesses(sim.Run, 1)
}

func TestLostJobInAnEarlierLogIsNotOurs(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	// The listener appends to a log that was started in the same second as its own.
	for second := -1; second < 5; second++ {
		at := time.Now().UTC().Add(time.Duration(second) * time.Second)
		r.WriteHome(map[string][]byte{
			at.Format("_diag/Runner_20060102-150405-utc.log"): []byte("[2026-01-02 15:04:05Z INFO Runner] Skipping message Job. Job message not found '1'.\n"),
		})
	}
	s := r.Start(viaJIT(r))
	s.AwaitReady()
	awaitPolls(r, 5)
	serveJob(r)
	s.AwaitExit(harness.JobCompleted)
}

// actions/actions-runner-controller#4155: a restarted listener meets the dead one's session.
func TestSessionConflictReplacesTheRegistrationAtOnce(t *testing.T) {
	t.Parallel()
	each(t, waysThatRenew, func(t *testing.T, register way) {
		r := harness.New(t)
		conflict := sim.Act{Stdout: []byte(wire.Connected), Stderr: []string{"A session for this runner already exists."}, Stall: true}
		r.GitHub.Script(sim.Run, 1, sim.Behaviour{Before: conflict})
		s := r.Start(register(r))
		s.AwaitReady()

		if !r.OnlyRunner().Online {
			t.Error("ready before a listener had a session")
		}
		wantRegistrations(t, r, 2)
	})
}

func TestSessionOfAKilledListenerDoesNotBlockTheNext(t *testing.T) {
	t.Parallel()
	r := harness.NewWith(t, sim.Options{Linger: time.Hour})
	s := r.Start(ephemeralPAT.With(harness.Env{"RUNNER_NAME": "explicit"}))
	s.AwaitReady()
	order(r, sim.Act{Raise: syscall.SIGKILL})
	s.AwaitReady()
	serveJob(r)
	s.AwaitExit(harness.JobCompleted)
	r.WantNoRunners()
}

func TestSessionConflictThatLastsStallsARunnerThatCannotRegister(t *testing.T) {
	t.Parallel()
	each(t, waysWithoutRenew, func(t *testing.T, register way) {
		r := harness.New(t)
		r.GitHub.Inject(sim.To(sim.CreateSession), sim.Always, sim.Status(http.StatusConflict, ""))
		s := r.Start(register(r).With(offlineAfter("5s")))
		if exit := s.AwaitExit(harness.ListenerStalled).Names("session"); exit.Took < 5*time.Second {
			t.Errorf("it gave up after %v, before the offline timeout", exit.Took)
		}
		wantNever(t, s, "idle")
		wantRegistrations(t, r, 1)
	})
}

func TestSessionConflictThatPassesIsWaitedOut(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.To(sim.CreateSession), 10, sim.Status(http.StatusConflict, "")) // exit 5 follows the eighth
	s := r.Start(viaJIT(r))
	serveJob(r)
	s.AwaitExit(harness.JobCompleted)
}

func TestDeletionInAnOlderRunnersWordsLeadsToANewRegistration(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Script(sim.Run, 1, sim.Behaviour{Midway: sim.Exit(1, "An error occurred: Runner not found")})
	r.Start(withPAT)
	r.AwaitProcess(sim.Run, 2)
	wantRegistrations(t, r, 2)
}
