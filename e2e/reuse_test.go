//go:build linux

package e2e_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// onVolume is a runner whose home outlives its container.
var onVolume = withPAT.With(harness.Env{
	"RUNNER_URL": sim.Org.URL(), "RUNNER_NAME": "ci-1", "RUNNER_LABELS": "gpu,big", "RUNNER_INIT_DEREGISTER": "false",
})

// registerOnce leaves a registration in the home.
func registerOnce(r *harness.Rig, env harness.Env) {
	s := r.Start(env)
	s.AwaitReady()
	s.Stop()
}

func TestRegistrationIsReusedWithoutACall(t *testing.T) {
	t.Parallel()
	each(t, map[string]harness.Env{
		"same settings":           nil,
		"same, written otherwise": {"RUNNER_URL": "GitHub.com/orgs/acme/", "RUNNER_LABELS": "big, gpu"},
		"revoked PAT":             {"GITHUB_PAT": "ghp_revoked"},
		"expired token":           {"GITHUB_PAT": harness.Unset, "RUNNER_TOKEN": "AEXPIREDEXPIREDEXPIREDEXPIRED"},
		"no credentials":          {"GITHUB_PAT": harness.Unset},
	}, func(t *testing.T, change harness.Env) {
		r := harness.New(t)
		registerOnce(r, onVolume)
		calls := len(r.GitHub.Calls(sim.REST))

		r.Start(onVolume.With(change)).AwaitReady()

		r.WantCalls(sim.REST, calls)
		r.WantProcesses(sim.Configure, 1)
	})
}

func TestAnotherEntrypointsRegistrationIsReusedAndRemovedAtAStop(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.WriteHome(r.GitHub.ConfiguredFiles(r.GitHub.AddRunner(sim.Runner{Name: "ci-1"}).ID))
	s := r.Start(withPAT.With(harness.Env{"RUNNER_NAME": "ci-1", "RUNNER_LABELS": "gpu"}))
	s.AwaitReady()
	r.WantCalls(sim.REST, 0)

	s.Stop()
	r.WantNoRunners()
	if left := r.Identity(); len(left) > 0 {
		t.Errorf("%d identity files outlived the registration", len(left))
	}
}

func TestChangedSettingsReplaceTheRegistration(t *testing.T) {
	t.Parallel()
	type change struct {
		env     harness.Env
		applied func(sim.Runner) bool
	}
	each(t, map[string]change{
		"name":      {harness.Env{"RUNNER_NAME": "ci-2"}, func(r sim.Runner) bool { return r.Name == "ci-2" }},
		"labels":    {harness.Env{"RUNNER_LABELS": "arm"}, func(r sim.Runner) bool { return slices.Contains(r.Labels, "arm") }},
		"group":     {harness.Env{"RUNNER_GROUP": "Other"}, func(r sim.Runner) bool { return r.GroupID == 2 }},
		"URL":       {harness.Env{"RUNNER_URL": sim.Repo.URL()}, func(r sim.Runner) bool { return r.Scope == sim.Repo }},
		"ephemeral": {harness.Env{"RUNNER_EPHEMERAL": "true"}, func(r sim.Runner) bool { return r.Ephemeral }},
	}, func(t *testing.T, c change) {
		r := harness.New(t)
		r.GitHub.AddGroup(sim.Org, "Other")
		registerOnce(r, onVolume)

		s := r.Start(onVolume.With(c.env))
		s.AwaitReady()

		if runner := r.GitHub.Runner(s.Status().Runner.ID); !c.applied(runner) {
			t.Errorf("the change did not reach GitHub: %+v", runner)
		}
		if c.env["RUNNER_URL"] == "" { // the credentials may not reach the old target
			r.OnlyRunner()
		}
	})
}

func TestEphemeralRegistrationIsNotReused(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	old := r.GitHub.AddRunner(sim.Runner{Name: "ci-1", Ephemeral: true})
	r.WriteHome(r.GitHub.ConfiguredFiles(old.ID))
	r.Start(ephemeralPAT.With(harness.Env{"RUNNER_NAME": "ci-1"})).AwaitReady()
	if r.OnlyRunner().ID == old.ID {
		t.Error("the old registration is in use")
	}
}

func TestValidRegistrationSurvivesARefusedReplacement(t *testing.T) {
	t.Parallel()
	each(t, map[string]harness.Env{
		"bad PAT":            {"GITHUB_PAT": "ghp_revoked"},
		"bad PAT, ephemeral": {"GITHUB_PAT": "ghp_revoked", "RUNNER_EPHEMERAL": "true"},
		"expired token":      {"GITHUB_PAT": harness.Unset, "RUNNER_TOKEN": "AEXPIREDEXPIREDEXPIREDEXPIRED"},
		"unknown group":      {"RUNNER_GROUP": "Nowhere"},
	}, func(t *testing.T, change harness.Env) {
		r := harness.New(t)
		registerOnce(r, onVolume)
		before := r.Identity()

		r.Start(onVolume.With(change).With(harness.Env{"RUNNER_LABELS": "new"})).AwaitExit(harness.RegistrationRejected)

		if diff := cmp.Diff(before, r.Identity()); diff != "" {
			t.Errorf("files (-before +after):\n%s", diff)
		}
		r.OnlyRunner()
	})
}

func TestStaleRegistrationIsReplaced(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	registerOnce(r, onVolume)
	r.GitHub.DropRunner(r.OnlyRunner().ID) // as GitHub does after 14 days offline
	r.Start(onVolume).AwaitReady()
	r.OnlyRunner()
}
