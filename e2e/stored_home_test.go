//go:build linux

package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// testdata/home-v1 is what the binary of commit 997245e left in a home, run
// against the simulator with these settings. Its key is the simulator's.
var homeV1Settings = onVolume.With(harness.Env{"RUNNER_NO_DEFAULT_LABELS": "true"})

func withHomeV1(t *testing.T) (*harness.Rig, sim.Runner) {
	t.Helper()
	r := harness.New(t)
	if err := os.CopyFS(r.Home, os.DirFS(filepath.Join("testdata", "home-v1"))); err != nil {
		t.Fatal(err)
	}
	return r, r.GitHub.AddRunner(sim.Runner{Name: "ci-1", Scope: sim.Org, Labels: []string{"gpu", "big"}})
}

func TestHomeOfTheFirstReleaseIsReused(t *testing.T) {
	t.Parallel()
	r, runner := withHomeV1(t)
	wantCheck(t, r, homeV1Settings, 0, "runner ci-1 (id 1) will be reused")
	wantCheck(t, r, homeV1Settings.With(harness.Env{"RUNNER_LABELS": "arm"}), 0, "a new one will be made")
	calls := len(r.GitHub.Calls(sim.REST))

	// The listener's own files name the address of a simulator that is long gone.
	r.WriteHome(r.GitHub.ConfiguredFiles(runner.ID))
	s := r.Start(homeV1Settings)
	s.AwaitReady()

	if got := s.Status().Runner; got.ID != runner.ID || len(got.Labels) != 2 {
		t.Errorf("the runner is %+v, want id %d with the two labels of the stored request", got, runner.ID)
	}
	r.WantCalls(sim.REST, calls)
	r.WantProcesses(sim.Configure, 0)
}
