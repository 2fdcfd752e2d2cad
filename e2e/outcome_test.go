//go:build linux

package e2e_test

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// ephemeralWays are the ways to register a runner for one job.
var ephemeralWays = map[string]way{
	"PAT":                viaEphemeralPAT,
	"App":                viaApp.with(oneJobOnly),
	"JIT config":         viaJIT,
	"registration token": viaToken.with(oneJobOnly),
}

var oneJobOnly = harness.Env{"RUNNER_EPHEMERAL": "true"}

func TestEphemeralRunnerExitsZeroAfterItsJob(t *testing.T) {
	t.Parallel()
	each(t, ephemeralWays, func(t *testing.T, register way) {
		r := harness.New(t)
		s := r.Start(register(r))
		s.AwaitReady()
		job := r.HoldJob(sim.Job{Name: "deploy"})
		s.AwaitState("busy")
		s.AwaitStatus("the job's name", func(status harness.Status) bool { return status.Job != nil && status.Job.Name == "deploy" })
		s.WantHTTP("/readyz", http.StatusOK)

		r.GitHub.Release(job)

		exit := s.AwaitExit(harness.JobCompleted)
		r.AwaitJob(job, sim.Succeeded)
		r.WantNoRunners()
		if !strings.HasSuffix(exit.Stdout, "Job deploy completed with result: Succeeded\n√ Removed .credentials\n√ Removed .runner\n") {
			t.Errorf("the listener's output did not pass through to its end:\n%s", exit.Stdout)
		}
	})
}

// exitAsDeleted is how a listener ends whose runner was removed.
var exitAsDeleted = sim.Exit(0, "The runner no longer exists on the server. Cleaning up local configuration.")

func TestListenerThatExitsZeroWithoutAJobIsNoSuccess(t *testing.T) {
	t.Parallel()
	each(t, map[string]way{
		"JIT config": viaJIT, "registration token": ephemeralWays["registration token"],
	}, func(t *testing.T, register way) {
		r := harness.New(t)
		r.GitHub.Script(sim.Run, 1, sim.Behaviour{Midway: exitAsDeleted})
		r.Start(register(r)).AwaitExit(harness.RegistrationLost)
	})
}

func TestFailingListenerNeverGivesExitZero(t *testing.T) {
	t.Parallel()
	type failure struct {
		act   sim.Act
		cause string
	}
	each(t, map[string]failure{
		"exit 1":   {sim.Exit(1, "An error occurred: Access denied."), "Access denied"},
		"exit 2":   {sim.Exit(2, "An error occurred: Out of luck."), "Out of luck"},
		"exit 42":  {sim.Exit(42), "42"},
		"exit 143": {sim.Exit(143), "143"},
		"crash":    {sim.Crash(), "injected fault"},
		"killed":   {sim.Act{Raise: syscall.SIGKILL}, "kill"},
	}, func(t *testing.T, c failure) {
		each(t, map[string]sim.Behaviour{"at once": {Before: c.act}, "while listening": {Midway: c.act}}, func(t *testing.T, behaviour sim.Behaviour) {
			r := harness.New(t)
			r.GitHub.Script(sim.Run, sim.Always, behaviour)
			r.Start(ephemeralPAT.With(harness.Env{"RUNNER_INIT_MAX_RESTARTS": "1"})).AwaitExit(harness.ListenerFailed).Names(c.cause)
			r.WantNoRunners()
		})
	})
}

func TestFirstCredentialThatIsSetWins(t *testing.T) {
	t.Parallel()
	type contest struct {
		unset  []string
		prefix string // of the credential that registers; none does with a JIT config
	}
	each(t, map[string]contest{
		"JIT config": {nil, ""},
		"App":        {[]string{"ACTIONS_RUNNER_INPUT_JITCONFIG"}, "ghs_"},
		"PAT":        {[]string{"ACTIONS_RUNNER_INPUT_JITCONFIG", "GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY"}, "ghp_"},
	}, func(t *testing.T, c contest) {
		r, env := harness.New(t), harness.Env{}
		for _, register := range ephemeralWays {
			env = env.With(register(r))
		}
		env["RUNNER_URL"] = sim.Repo.URL()
		for _, name := range c.unset {
			delete(env, name)
		}
		s := r.Start(env)
		s.AwaitReady()
		got := r.GitHub.Runner(s.Status().Runner.ID).CreatedBy.Credential
		if got[:min(len(got), 4)] != c.prefix {
			t.Errorf("registered with %q, want a credential that begins %q", got, c.prefix)
		}
	})
}
