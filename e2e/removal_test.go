//go:build linux

package e2e_test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func TestOnlyGitHubs404ShowsThatARunnerIsGone(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaEphemeralPAT)
	r.GitHub.Inject(sim.To(sim.DeleteRunner), 1, sim.Fault{Status: http.StatusNotFound, Body: "<html><h1>404 Not Found</h1></html>"})
	s.Stop()
	r.WantNoRunners()
}

func TestLegacyRefusalToRemoveIsSeenAsBusy(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaToken.with(harness.Env{"RUNNER_INIT_GRACE_PERIOD": "10m"}))
	r.GitHub.Script(sim.Remove, 1, sim.Behaviour{Before: sim.Exit(1, "Failed: Removing runner from the server", `Runner "ci-1" is still running a job`)})
	s.Signal(syscall.SIGTERM)
	refused := r.AwaitProcess(sim.Remove, 1)
	r.Await("the refusal", func() bool { return !r.GitHub.Process(refused.ID).Ended.IsZero() })

	serveJob(r)

	s.AwaitExit(harness.StopRequested)
	r.WantNoRunners()
}
