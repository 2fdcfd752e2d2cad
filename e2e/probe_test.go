//go:build linux

package e2e_test

import (
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func TestProbesFollowTheState(t *testing.T) {
	t.Parallel()
	each(t, map[string]bool{"over the private socket": false, "over TCP": true}, func(t *testing.T, tcp bool) {
		r := harness.New(t)
		mend := r.GitHub.Inject(sim.REST, sim.Always, sim.ServerError())
		s, env := r.Start(ephemeralPAT), harness.Env{"RUNNER_URL": "not valid, and not needed"}
		if tcp {
			env = env.With(harness.Env{"RUNNER_INIT_HEALTH_ADDR": s.HealthAddr(), "TMPDIR": r.Dir("elsewhere")})
		}
		probe := func(kind string, want int) {
			t.Helper()
			exit := s.Beside(env, "probe", kind).Wait()
			if output := exit.Stdout + exit.Stderr; exit.Code != want || strings.Count(output, "\n") != 1 {
				t.Errorf("probe %s: exit %d with %q, want exit %d with one line", kind, exit.Code, output, want)
			}
		}

		r.AwaitCalls(sim.REST, 1)
		probe("live", 0)
		probe("ready", 1)
		mend()
		s.AwaitReady()
		probe("ready", 0)
		s.Stop()
		probe("live", 1)
	})
}

func TestVersionNeedsNoSettings(t *testing.T) {
	t.Parallel()
	if exit := harness.New(t).Run(withoutSettings, "version"); exit.Code != 0 || !strings.HasPrefix(exit.Stdout, "runner-init ") {
		t.Errorf("exit %d with %q, want exit 0 with the version", exit.Code, exit.Stdout)
	}
}
