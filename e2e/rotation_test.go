//go:build linux

package e2e_test

import (
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func TestRotatedSecretMendsAFailingRegistration(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(func(c sim.Call) bool { return c.Credential == "ghp_old" }, sim.Always, sim.ServerError())
	s := r.Start(harness.Env{"GITHUB_PAT_FILE": r.File("pat", "ghp_old")})
	r.AwaitCalls(sim.REST, 1)

	r.File("pat", sim.PAT)

	s.AwaitReady()
}

func TestRotatedTokenMendsAFailingConfigure(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	old := r.GitHub.NewRegistrationToken(sim.Repo)
	r.GitHub.Inject(func(c sim.Call) bool { return c.Credential == old }, sim.Always, sim.ServerError())
	s := r.Start(harness.Env{"RUNNER_TOKEN_FILE": r.File("token", old)})
	r.AwaitCalls(sim.To(sim.Authenticate), 1)

	r.File("token", r.GitHub.NewRegistrationToken(sim.Repo))

	s.AwaitReady()
}

func TestRotatedSecretServesLaterRegistrationsAndTheRemoval(t *testing.T) {
	t.Parallel()
	r, current := harness.New(t), sim.PAT
	rotate := func(next string) {
		r.GitHub.AddPAT(next, sim.FullAccess)
		r.File("pat", next)
		r.GitHub.Revoke(current)
		current = next
	}
	s := r.Start(harness.Env{"GITHUB_PAT_FILE": r.File("pat", current), "RUNNER_EPHEMERAL": "true"})
	s.AwaitReady()

	rotate("ghp_second")
	r.GitHub.DropRunner(r.OnlyRunner().ID)
	s.AwaitReady()

	rotate("ghp_third")
	s.Stop()
	r.WantNoRunners()
}

func TestSecretFileThatIsBrieflyEmptyIsReadAgain(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	mend := r.GitHub.Inject(sim.REST, sim.Always, sim.ServerError())
	s := r.Start(harness.Env{"GITHUB_PAT_FILE": r.File("pat", sim.PAT)})
	r.AwaitCalls(sim.REST, 1)

	r.File("pat", "") // as an agent that truncates before it writes
	s.AwaitStatus("the empty file to be noticed", func(status harness.Status) bool { return strings.Contains(status.LastError, "empty") })
	r.File("pat", sim.PAT)
	mend()

	s.AwaitReady()
}

func TestRotatedAppKeyMintsTheNextToken(t *testing.T) {
	t.Parallel()
	r, app := harness.New(t), sim.NewApp()
	mend := r.GitHub.Inject(sim.REST, sim.Always, sim.ServerError())
	s := r.Start(installApp(r.GitHub, app).With(harness.Env{
		"GITHUB_APP_PRIVATE_KEY": harness.Unset, "GITHUB_APP_PRIVATE_KEY_FILE": r.File("key", foreignKey(t)),
	}))
	r.AwaitCalls(sim.REST, 1)

	r.File("key", app.PEM())
	mend()

	s.AwaitReady()
}
