//go:build linux

package e2e_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// cert-manager/aws-privateca-issuer#478
func TestVersionThatMayNotRegisterIsDeprecated(t *testing.T) {
	t.Parallel()
	each(t, map[string]way{"PAT": viaPAT, "token": viaToken}, func(t *testing.T, register way) {
		r := harness.New(t)
		r.GitHub.Inject(sim.To(sim.Authenticate), sim.Always, sim.Fault{Status: http.StatusNotFound, Body: "\n┌─────┐\n" +
			"│ ERROR: Your runner version is out of date.\n│\n│   The minimum runner version is now 2.400.0.\n└─────┘\n"})

		r.Start(register(r)).AwaitExit(harness.VersionDeprecated).Names("2.400.0")

		r.WantProcesses(sim.Configure, 1)
	})
}

func TestCheckKnowsWhenAVersionMayNoLongerRegister(t *testing.T) {
	t.Parallel()
	r, past := harness.New(t), time.Now().UTC().AddDate(0, 0, -1)
	r.GitHub.Inject(sim.To(sim.Deprecations), sim.Always, sim.Fault{
		Status: http.StatusOK, Body: `{"registration_deprecates_at":"` + past.Format(time.RFC3339) + `","runtime_deprecates_at":null}`,
	})
	wantCheck(t, r, withPAT, harness.VersionDeprecated.Code, "refuses to register", past.Format(time.DateOnly))

	// A registration that exists is not affected.
	wantCheck(t, r, viaFiles(r).With(withPAT), 0, "will be reused")
}

func TestConfigureThatCannotSucceedIsNotRetried(t *testing.T) {
	t.Parallel()
	each(t, map[string]string{
		"not properly configured": "GitHub Actions is not properly configured in GHES. GHES url: https://a.example, Actions url: https://b.example.",
		"'Ephemeral' flag":        "The GitHub server does not support configuring a self-hosted runner with 'Ephemeral' flag.",
	}, func(t *testing.T, message string) {
		r := harness.New(t)
		r.GitHub.Script(sim.Configure, sim.Always, sim.Behaviour{Midway: sim.Exit(1, message)})

		wantRejected(t, r, withPAT, message[:40], "administrator")

		r.WantProcesses(sim.Configure, 1)
		r.WantNoRunners()
	})
}
