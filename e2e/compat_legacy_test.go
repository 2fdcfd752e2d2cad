//go:build linux

package e2e_test

import (
	"net/http"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

const podName = "ci-7xk2p-9fj4d"

// viaLegacyARC is what the controller injects into a pod without Docker, with the work folder moved from /runner.
var viaLegacyARC way = func(r *harness.Rig) harness.Env {
	return viaToken(r).With(harness.Env{
		"RUNNER_URL": harness.Unset, "GITHUB_URL": "https://github.com/",
		"RUNNER_ORG": "", "RUNNER_REPO": "acme/app", "RUNNER_ENTERPRISE": "", "RUNNER_GROUP": "", "RUNNER_LABELS": "",
		"RUNNER_NAME": podName, "RUNNER_EPHEMERAL": "true", "RUNNER_WORKDIR": filepath.Join(r.Home, "_work"),
		"DOCKER_ENABLED": "false", "DOCKERD_IN_RUNNER": "false", "DOCKER_HOST": "unix://" + r.Dir("docker") + "/docker.sock",
		"RUNNER_STATUS_UPDATE_HOOK": "false", "GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT": "actions-runner-controller/v0.27.6",
	})
}

func TestLegacyARCPodServesAJobFromTheSharedVolume(t *testing.T) {
	t.Parallel()
	type image struct{ assets, externals, workDir string }
	each(t, map[string]image{
		"official image":   {"/home/runner", "externals", "/runner/_work"},
		"summerwind image": {"/runnertmp", "externalstmp", harness.Unset},
	}, func(t *testing.T, image image) {
		c := newContainer(t)
		r := c.rig
		r.Install(c.path(image.assets), sim.Version)
		mustDo(t, syscall.Rename(c.path(image.assets+"/externals"), c.path(image.assets+"/"+image.externals)))
		c.mkdir("/runner")
		docker, _, startDocker := dockerSocket(t, r)
		startDocker()
		s := c.start(viaLegacyARC(r).With(docker).With(harness.Env{
			"RUNNER_HOME": harness.Unset, "RUNNER_WORKDIR": image.workDir, "DOCKER_ENABLED": "true",
		}))
		serveJob(r, sim.WriteFile("built", ""))
		s.AwaitExit(harness.JobCompleted)

		if home, name := r.AwaitProcess(sim.Run, 1).Home, r.GitHub.Runner(1).Name; home != "/runner" || name != podName {
			t.Errorf("%s ran in %s, want %s in /runner", name, home, podName)
		}
		for _, path := range []string{"/runner/externals/node20/bin/node", "/runner/_work/app/app/built"} {
			if !exists(c.path(path)) {
				t.Errorf("job containers would not find %s", path)
			}
		}
		wantNoWarning(t, s)
	})
}

func TestLegacyARCTarget(t *testing.T) {
	t.Parallel()
	type target struct {
		org, repo, enterprise string
		want                  sim.Scope
	}
	each(t, map[string]target{
		"repository":                   {"", "acme/app", "", sim.Repo},
		"organization":                 {"acme", "", "", sim.Org},
		"enterprise":                   {"", "", "acme-corp", sim.Enterprise},
		"organization over repository": {"acme", "acme/app", "", sim.Org},
		"repository over enterprise":   {"", "acme/app", "acme-corp", sim.Repo},
		"all three":                    {"acme", "app", "acme-corp", sim.Repo},
	}, func(t *testing.T, c target) {
		r := harness.New(t)
		r.Start(viaLegacyARC(r).With(harness.Env{
			"RUNNER_ORG": c.org, "RUNNER_REPO": c.repo, "RUNNER_ENTERPRISE": c.enterprise,
			"RUNNER_TOKEN": r.GitHub.NewRegistrationToken(c.want),
		})).AwaitReady()
	})
}

func TestLegacyARCServerAndGroup(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaLegacyARC.with(harness.Env{"GITHUB_URL": "https://ghes.example.com/", "RUNNER_GROUP": "no group of a repository"}))
	if got := s.Status().Runner.URL; got != "https://ghes.example.com/acme/app" {
		t.Errorf("the URL is %s", got)
	}
	wantListenerEnv(t, r, harness.Env{"RUNNER_TOKEN": harness.Unset})
}

// The Docker sidecar's preStop hook waits for .runner to vanish.
func TestLegacyARCAlwaysRemovesTheFiles(t *testing.T) {
	t.Parallel()
	type ending struct {
		cause func(*harness.Rig, *harness.Supervisor)
		want  harness.Outcome
	}
	each(t, map[string]ending{
		"expired token": {func(r *harness.Rig, s *harness.Supervisor) {
			r.GitHub.Revoke(r.GitHub.Calls(sim.To(sim.Register))[0].Credential)
			s.Signal(syscall.SIGTERM)
		}, harness.StopRequested},
		"lost registration": {func(r *harness.Rig, _ *harness.Supervisor) { order(r, exitAsDeleted) }, harness.RegistrationLost},
	}, func(t *testing.T, c ending) {
		r, s := startIdle(t, viaLegacyARC)
		c.cause(r, s)
		s.AwaitExit(c.want)
		wantIdentityKept(t, r, false)
	})
}

func TestLegacyARCStopTimeoutIsTheJobsShare(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaLegacyARC.with(unhurried).with(harness.Env{"RUNNER_GRACEFUL_STOP_TIMEOUT": "2"}))
	id := r.HoldJob(sim.Job{})
	asked := drain(s)
	s.AwaitExit(harness.JobInterrupted)
	if had := r.AwaitJob(id, sim.Cancelled).Ended.Sub(asked); had < 2*time.Second {
		t.Errorf("the job had %v, want 2s", had)
	}
	s.AwaitLog("draining", "RUNNER_GRACEFUL_STOP_TIMEOUT")
}

func TestLegacyARCStartupDelay(t *testing.T) {
	t.Parallel()
	started := time.Now()
	r, _ := startIdle(t, viaLegacyARC.with(harness.Env{"STARTUP_DELAY_IN_SECONDS": "2"}))
	if delay := r.GitHub.Calls(sim.Everything)[0].Time.Sub(started); delay < 2*time.Second {
		t.Errorf("the first call came after %v, want 2s", delay)
	}
}

func TestStopDuringTheStartupDelay(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	s := r.Start(viaLegacyARC(r).With(harness.Env{"STARTUP_DELAY_IN_SECONDS": "600"}))
	s.WantHTTP("/livez", http.StatusOK)
	s.Stop()
	r.WantCalls(sim.Everything, 0)
}

func TestLegacyARCJobHooks(t *testing.T) {
	t.Parallel()
	type hooks struct {
		first, journal string
		want           sim.JobState
	}
	each(t, map[string]hooks{
		"run in name order":       {"true", "10\n20\ncompleted\n", sim.Succeeded},
		"the first failure stops": {"false", "10\ncompleted\n", sim.Failed},
	}, func(t *testing.T, hooks hooks) {
		c := newContainer(t)
		writeScript(t, c.path("/etc/arc/hooks/job-started.d/20 second"), "echo 20 >>/journal")
		writeScript(t, c.path("/etc/arc/hooks/job-started.d/10"), "echo 10 >>/journal; "+hooks.first)
		writeScript(t, c.path("/etc/arc/hooks/job-completed.d/only"), "echo completed >>/journal")
		c.start(viaLegacyARC(c.rig))
		c.rig.AwaitJob(c.rig.GitHub.Queue(sim.Job{}), hooks.want)
		wantContent(t, c.path("/journal"), hooks.journal)
	})
}

func TestLegacyARCWithEmptyHookFoldersKeepsTheUsersHook(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	c.mkdir("/etc/arc/hooks/job-started.d")
	own := harness.Env{"ACTIONS_RUNNER_HOOK_JOB_STARTED": "/own.sh"}
	c.start(viaLegacyARC(c.rig).With(own))
	wantListenerEnv(t, c.rig, own)
}

func TestLegacyARCWarnsOfWhatItIgnores(t *testing.T) {
	t.Parallel()
	ignored := harness.Env{
		"RUNNER_FEATURE_FLAG_ONCE": "true", "RUNNER_STATUS_UPDATE_HOOK": "true", "MTU": "1400",
		"DOCKER_REGISTRY_MIRROR": "https://mirror.example.com", "DOCKER_INSECURE_REGISTRY": "registry.example.com",
		"DOCKER_DEFAULT_ADDRESS_POOL_BASE": "172.17.0.0/12", "DOCKER_DEFAULT_ADDRESS_POOL_SIZE": "24",
		"ARC_DOCKER_MTU_PROPAGATION": "true", "LOG_DEBUG_DISABLED": "1", "LOG_NOTICE_DISABLED": "false",
	}
	generic := harness.Env{"NO_COLOR": "1", "UNITTEST": "1"}
	r, s := startIdle(t, viaLegacyARC.with(ignored).with(generic))
	for name := range ignored {
		wantWarning(t, s, name)
	}
	for name := range generic {
		wantNoWarning(t, s, name)
	}
	wantListenerEnv(t, r, generic)
	if !r.OnlyRunner().Ephemeral {
		t.Error("RUNNER_FEATURE_FLAG_ONCE cancelled RUNNER_EPHEMERAL")
	}
}
