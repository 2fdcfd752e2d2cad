//go:build linux

package e2e_test

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// unhurried moves every deadline past the harness's patience, so none can be what ends a test.
var unhurried = harness.Env{
	"RUNNER_INIT_ATTEMPT_TIMEOUT":  "10m",
	"RUNNER_INIT_REGISTER_TIMEOUT": "10m",
	"RUNNER_INIT_GRACE_PERIOD":     "10m",
}

func TestStopWhileRegisteringLeavesNoRunner(t *testing.T) {
	t.Parallel()
	type moment struct {
		register way
		at       sim.Endpoint
		fault    sim.Fault
	}
	unanswered := sim.Fault{TakesEffect: true, Hang: true}
	each(t, map[string]moment{
		"between attempts":             {viaEphemeralPAT, sim.GenerateJITConfig, sim.ServerError()},
		"in a rate limit":              {viaEphemeralPAT, sim.GenerateJITConfig, sim.SecondaryLimit(http.StatusTooManyRequests, 5*time.Minute)},
		"before a JIT config arrives":  {viaEphemeralPAT, sim.GenerateJITConfig, unanswered},
		"after a lost reply":           {viaEphemeralPAT, sim.GenerateJITConfig, sim.LostReply()},
		"while a request is under way": {viaEphemeralPAT, sim.GenerateJITConfig, sim.Fault{Delay: 300 * time.Millisecond}},
		"before a token arrives":       {viaApp, sim.AccessToken, unanswered},
		"early in configure":           {viaToken, sim.Authenticate, unanswered},
		"late in configure":            {viaPAT, sim.Register, unanswered},
		"connecting with a PAT":        {viaPAT, sim.CreateSession, sim.Fault{Hang: true}},
		"connecting when ephemeral":    {viaEphemeralPAT, sim.CreateSession, sim.ServerError()},
		"connecting with a token":      {viaToken, sim.CreateSession, sim.ServerError()},
	}, func(t *testing.T, c moment) {
		r := harness.New(t)
		r.GitHub.Inject(sim.To(c.at), sim.Always, c.fault)
		s := r.Start(c.register(r).With(unhurried))
		r.AwaitCalls(sim.To(c.at), 1)

		s.Stop()
		if c.fault.Delay > 0 { // GitHub finishes a request whose caller has gone
			r.Await("the answer", func() bool { return r.GitHub.Calls(sim.To(c.at))[0].Status != 0 })
		}
		r.WantNoRunners()
		wantIdentityKept(t, r, false)
	})
}

func TestStopKillsAConfigureThatIgnoresIt(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Script(sim.Configure, 1, sim.Behaviour{Midway: sim.Act{Stall: true}, IgnoreSignals: true})
	s := r.Start(withPAT.With(unhurried))
	r.Await("the registration", func() bool { return len(r.GitHub.Runners()) == 1 })

	s.Stop()
	r.WantNoRunners()
	r.WantProcesses(sim.Run, 0)
}

func TestStopWhenIdleRemovesTheRegistrationFirst(t *testing.T) {
	t.Parallel()
	each(t, waysThatRemove, func(t *testing.T, register way) {
		r, s := startIdle(t, register)
		s.Stop()

		r.WantNoRunners()
		wantRegistrations(t, r, 1)
		wantIdentityKept(t, r, false)
		for _, got := range r.GitHub.Processes(sim.Run)[0].Signals {
			if got.Time.Before(r.GitHub.Runner(1).Removed) {
				t.Errorf("the listener got %v while it could still be given a job", got.Signal)
			}
		}
	})
}

func TestStopSignals(t *testing.T) {
	t.Parallel()
	each(t, map[string]syscall.Signal{"INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT}, func(t *testing.T, signal syscall.Signal) {
		r, s := startIdle(t, viaPAT)
		s.Signal(signal)
		s.AwaitExit(harness.StopRequested)
		r.WantNoRunners()
	})
}

// The listener dies of SIGHUP and SIGUSR1, so they must not be passed on either.
func TestOtherSignalsAreIgnored(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGPIPE, syscall.SIGWINCH} {
		s.Signal(signal)
	}
	serveJob(r)
	r.WantProcesses(sim.Run, 1)
	s.Stop()
}

// On a starved node, the stop can be handled before the lines of a job that is long over.
func TestStopAfterAJobThatWentUnseen(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	connect := r.GitHub.Inject(sim.To(sim.CreateSession), sim.Always, sim.ServerError())
	s := r.Start(withPAT)
	r.AwaitCalls(sim.To(sim.CreateSession), 1)
	s.Signal(syscall.SIGSTOP)
	connect()
	serveJob(r)
	awaitPolls(r, 2)

	s.Signal(syscall.SIGTERM)
	s.Signal(syscall.SIGCONT)
	s.AwaitExit(harness.StopRequested)
	r.WantNoRunners()
}

func TestStopRemovesAReusedRegistration(t *testing.T) {
	t.Parallel()
	each(t, map[string]way{"PAT": viaPAT, "token": viaToken}, func(t *testing.T, register way) {
		r := harness.New(t)
		s := r.Start(viaFiles(r).With(register(r)))
		s.AwaitReady()
		s.Stop()

		r.WantProcesses(sim.Configure, 0)
		r.WantNoRunners()
		wantIdentityKept(t, r, false)
	})
}

func TestStopKeepsTheFilesOfARegistrationThatStays(t *testing.T) {
	t.Parallel()
	type removal struct {
		register way
		fault    sim.Fault
	}
	each(t, map[string]removal{
		"no credentials":       {register: viaFiles},
		"asked to keep it":     {register: viaPAT.with(harness.Env{"RUNNER_INIT_DEREGISTER": "false"})},
		"revoked PAT":          {viaPAT, sim.Status(http.StatusUnauthorized, "Bad credentials")},
		"expired token":        {viaToken, sim.Status(http.StatusNotFound, "Not Found")},
		"failing API":          {viaPAT, sim.ServerError()},
		"silent API":           {viaPAT, sim.Fault{Hang: true}},
		"silent API and token": {viaToken, sim.Fault{Hang: true}},
	}, func(t *testing.T, c removal) {
		r, s := startIdle(t, c.register.with(unhurried))
		r.GitHub.Inject(sim.To(sim.DeleteRunner, sim.Unregister), sim.Always, c.fault)
		s.Stop()

		r.OnlyRunner()
		wantIdentityKept(t, r, true)
	})
}

func TestStopRetriesARemovalThatFailsOnce(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	r.GitHub.Inject(sim.To(sim.DeleteRunner), 1, sim.ServerError())
	s.Stop()
	r.WantNoRunners()
}

func TestStopKillsAListenerThatDoesNotLeave(t *testing.T) {
	t.Parallel()
	each(t, map[string]sim.Behaviour{
		"ignores SIGTERM": {IgnoreSignals: true},
		"frozen":          {Midway: sim.Act{Raise: syscall.SIGSTOP}},
	}, func(t *testing.T, behaviour sim.Behaviour) {
		r := harness.New(t)
		r.GitHub.Script(sim.Run, 1, behaviour)
		s := r.Start(viaJIT(r).With(unhurried))
		s.AwaitReady()
		s.Stop()
	})
}

func TestStopIsNotReadyFromItsStart(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	r.GitHub.Inject(sim.To(sim.DeleteRunner), 1, sim.Fault{Hang: true})
	s.Signal(syscall.SIGTERM)
	r.AwaitCalls(sim.To(sim.DeleteRunner), 1)

	s.AwaitStatus("not ready", func(status harness.Status) bool { return !status.Ready })
	s.WantHTTP("/livez", http.StatusOK)
	s.AwaitExit(harness.StopRequested)
}

func TestStopDuringARecovery(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Script(sim.Run, sim.Always, sim.Behaviour{Before: sim.Crash()})
	s := r.Start(withPAT)
	s.AwaitStatus("a restart", func(status harness.Status) bool { return status.Restarts > 0 })
	s.Stop()
	r.WantNoRunners()
}

func TestStopLeavesNoProcessOfAnEarlierJob(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Script(sim.JobDaemon, 1, sim.Behaviour{IgnoreSignals: true})
	s := r.Start(withPAT)
	serveJob(r, sim.Daemon())
	s.Stop()
	awaitEnd(r, sim.JobDaemon)
}

// awaitEnd waits for the end of the first process of a command.
func awaitEnd(r *harness.Rig, command sim.Command) sim.Process {
	id := r.AwaitProcess(command, 1).ID
	r.Await(fmt.Sprint("the end of the ", command, " process"), func() bool { return !r.GitHub.Process(id).Ended.IsZero() })
	return r.GitHub.Process(id)
}
