//go:build linux

package e2e_test

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

const nextVersion = "2.999.0"

// myoung34/docker-github-actions-runner#185: the listener's exit for an update ended the container.
func TestSelfUpdateRelaunchesTheNewVersion(t *testing.T) {
	t.Parallel()
	type setting struct {
		register way
		options  []harness.Option
	}
	each(t, map[string]setting{
		"exit 3":   {register: viaPAT},
		"exit 4":   {register: viaJIT},
		"as PID 1": {viaEphemeralPAT, []harness.Option{harness.AsPID1()}},
	}, func(t *testing.T, c setting) {
		r, s := startIdle(t, c.register.with(restartLimit(0)), c.options...)
		r.GitHub.RequestUpdate(sim.Update{Version: nextVersion, Takes: time.Second})
		s.AwaitState("updating")
		s.AwaitReady()

		if got := r.AwaitProcess(sim.Run, 2).Version; got != nextVersion {
			t.Errorf("version %s was launched, want %s", got, nextVersion)
		}
		s.AwaitStatus("the new version", func(status harness.Status) bool { return status.Runner.Version == nextVersion })
		if exists(filepath.Join(r.Home, "update.finished")) {
			t.Error("update.finished is left for the next update to find")
		}
		wantRegistrations(t, r, 1)
		serveJob(r)
	})
}

func TestSelfUpdateIgnoresAnOldFlag(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.WriteHome(map[string][]byte{"update.finished": nil})
	r.GitHub.RequestUpdate(sim.Update{Version: nextVersion, Takes: time.Second})
	r.Start(withPAT)
	if got := r.AwaitProcess(sim.Run, 2).Version; got != nextVersion {
		t.Errorf("version %s was launched, want %s", got, nextVersion)
	}
}

func TestSelfUpdateWaitsForTheJob(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	id := r.HoldJob(sim.Job{})
	r.GitHub.RequestUpdate(sim.Update{Version: nextVersion})
	awaitPolls(r, 3)
	if got := s.Status().State; got != "busy" {
		t.Errorf("the state is %s, want busy", got)
	}

	finishJob(r, id)
	r.AwaitProcess(sim.Run, 2)
	awaitJobsCompleted(s, 1)
}

func TestSelfUpdateThatChangesNothingCountsAsARestart(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.RequestUpdate(sim.Update{Version: nextVersion, Outcome: sim.UpdateKeepsVersion})
	r.Start(withPAT.With(restartLimit(1))).AwaitExit(harness.ListenerFailed).Names("update")
	r.WantNoRunners()
}

func TestSelfUpdateThatFailsIsNotAwaitedForEver(t *testing.T) {
	t.Parallel()
	each(t, map[string]bool{"at its start": false, "after moving bin aside": true}, func(t *testing.T, moved bool) {
		r := harness.New(t)
		r.GitHub.RequestUpdate(sim.Update{Version: nextVersion, Outcome: sim.UpdateFails})
		r.Start(withPAT)
		if awaitEnd(r, sim.UpdateScript); moved {
			mustDo(t, os.Rename(filepath.Join(r.Home, "bin"), filepath.Join(r.Home, "bin."+sim.Version)))
		}
		if got := r.AwaitProcess(sim.Run, 2).Version; got != sim.Version {
			t.Errorf("version %s was launched, want %s", got, sim.Version)
		}
	})
}

func TestStopDuringASelfUpdate(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT.with(unhurried))
	r.GitHub.RequestUpdate(sim.Update{Version: nextVersion, Takes: time.Hour})
	awaitEnd(r, sim.Run)
	s.AwaitState("updating")
	s.WantHTTP("/readyz", http.StatusServiceUnavailable)

	s.Stop()
	r.WantProcesses(sim.Run, 1)
	r.WantNoRunners()
}

func TestSelfUpdateCanBeDisabled(t *testing.T) {
	t.Parallel()
	each(t, map[string]way{"configure": viaPAT, "generated JIT config": viaEphemeralPAT}, func(t *testing.T, register way) {
		r := harness.New(t)
		r.GitHub.RequestUpdate(sim.Update{Version: nextVersion})
		r.Start(register(r).With(harness.Env{"DISABLE_RUNNER_UPDATE": "true"}))
		serveJob(r)
		r.WantProcesses(sim.UpdateScript, 0)
	})
}

// The update writes the stock run.sh back, and a restarted container starts with that path.
func TestRunShStillStartsTheSupervisorAfterASelfUpdate(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	r, runSh := c.rig, "/home/runner/run.sh"
	r.Install(c.path("/home/runner"), sim.Version)
	writeScript(t, c.path(runSh), contentOf("../images/run.sh"))
	r.GitHub.RequestUpdate(sim.Update{Version: nextVersion})

	for range 2 {
		s := c.start(viaJIT(r).With(harness.Env{"RUNNER_HOME": harness.Unset}), runSh)
		serveJob(r)
		s.AwaitExit(harness.JobCompleted)
	}
	r.WantProcesses(sim.UpdateScript, 1)
}

func TestListenerThatCarriesOnAfterAFailedUpdateIsReadyAgain(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	order(r, sim.Act{Stdout: []byte("Runner update in progress, do not shutdown runner.\n")})
	s.AwaitState("updating")
	order(r, sim.Act{Stderr: []string{"Runner update failed: the download broke off"}, Stdout: []byte("Runner update process finished.\n")})
	s.AwaitReady()
	r.WantProcesses(sim.Run, 1)
}

// withRefusedVersion returns a GitHub that refuses the runner's version, and whose JIT configs forbid updates, as the real one's do.
func withRefusedVersion(t *testing.T) *harness.Rig {
	r := harness.NewWith(t, sim.Options{JITNoUpdate: true})
	r.GitHub.Deprecate(sim.Version, time.Now().Add(-time.Hour))
	return r
}

func TestRefusedJITRunnerUpdatesThroughConfigure(t *testing.T) {
	t.Parallel()
	r := withRefusedVersion(t)
	r.GitHub.RequestUpdate(sim.Update{Version: nextVersion})
	s := r.Start(ephemeralPAT)
	s.AwaitStatus("the new version", func(status harness.Status) bool { return status.Ready && status.Runner.Version == nextVersion })

	serveJob(r)

	s.AwaitExit(harness.JobCompleted)
	r.WantCalls(sim.To(sim.Register), 1)
	r.WantNoRunners()
}

func TestRefusedJITRunnerTriesConfigureOnceAtMost(t *testing.T) {
	t.Parallel()
	type setting struct {
		env        harness.Env
		configures int
	}
	each(t, map[string]setting{
		"no update comes": {nil, 1},
		"updates are off": {harness.Env{"DISABLE_RUNNER_UPDATE": "true"}, 0},
	}, func(t *testing.T, c setting) {
		r := withRefusedVersion(t)
		r.Start(ephemeralPAT.With(c.env)).AwaitExit(harness.VersionDeprecated)
		r.WantCalls(sim.To(sim.Register), c.configures)
		r.WantNoRunners()
	})
}
