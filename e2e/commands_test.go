//go:build linux

package e2e_test

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func wantCode(t *testing.T, exit harness.Exit, code int, parts ...string) {
	t.Helper()
	if exit.Code != code {
		t.Errorf("exit %d, want %d", exit.Code, code)
	}
	wantParts(t, exit.Stdout+exit.Stderr, parts...)
}

func TestHelpListsEveryCommandSettingAndExitCode(t *testing.T) {
	t.Parallel()
	const documented = `run probe status wait check install version help
		RUNNER_URL RUNNER_API_URL ACTIONS_RUNNER_INPUT_JITCONFIG GITHUB_APP_ID GITHUB_APP_PRIVATE_KEY GITHUB_APP_INSTALLATION_ID
		GITHUB_PAT RUNNER_TOKEN _FILE RUNNER_NAME RUNNER_LABELS RUNNER_NO_DEFAULT_LABELS RUNNER_GROUP RUNNER_EPHEMERAL
		RUNNER_HOME RUNNER_ASSETS_DIR RUNNER_WORKDIR DISABLE_RUNNER_UPDATE RUNNER_ALLOW_RUNASROOT RUNNER_INIT_REGISTRATION
		RUNNER_INIT_REGISTER_TIMEOUT RUNNER_INIT_ATTEMPT_TIMEOUT RUNNER_INIT_OFFLINE_TIMEOUT RUNNER_INIT_GRACE_PERIOD
		RUNNER_INIT_IDLE_TIMEOUT RUNNER_INIT_MAX_JOBS RUNNER_INIT_MAX_RESTARTS RUNNER_INIT_DEREGISTER RUNNER_INIT_HEALTH_ADDR
		RUNNER_INIT_LOG_FORMAT RUNNER_INIT_LOG_LEVEL RUNNER_INIT_TERMINATION_LOG RUNNER_INIT_USER RUNNER_INIT_HOOKS_DIR
		RUNNER_INIT_MIN_FREE_DISK RUNNER_INIT_CA_FILE`
	each(t, map[string]string{"command": "help", "flag": "--help", "short flag": "-h"}, func(t *testing.T, arg string) {
		exit := harness.New(t).Run(harness.Env{"RUNNER_EPHEMERAL": "not valid, and not needed"}, arg)
		wantCode(t, exit, 0, strings.Fields(documented)...)
		for _, outcome := range []harness.Outcome{
			harness.JobCompleted, harness.StopRequested, harness.IdleTimeout, harness.InvalidConfig, harness.PreflightFailed,
			harness.RegistrationRejected, harness.RegistrationTimeout, harness.RunnerConfigInvalid, harness.RegistrationLost,
			harness.ListenerFailed, harness.ListenerStalled, harness.VersionDeprecated, harness.JobInterrupted,
		} {
			if harness.LineWith(exit.Stdout, strconv.Itoa(outcome.Code), outcome.Reason) == "" {
				t.Errorf("no line has %v", outcome)
			}
		}
	})
}

func TestWrongArgumentsExitTwo(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	config, _ := r.GitHub.NewJITConfig("supplied")
	for _, line := range []string{
		"status --yaml", "status now", "wait --timeout", "wait --timeout soon", "wait --timeout -1s", "wait --url", "wait now",
		"install", "install a b", "probe ready live", "version 2", "check all", "run --jitconfig", "run sleep 5",
		"run " + config, "--jit " + config, "--jit=" + config,
	} {
		if exit := r.Run(withPAT, strings.Fields(line)...).Hides(config); exit.Code != 2 || exit.Stderr == "" {
			t.Errorf("%.30s: exit %d with %q, want exit 2 with a message", line, exit.Code, exit.Stderr)
		}
	}
	r.WantCalls(sim.Everything, 0)
}

func TestStatusCommand(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT.with(harness.Env{"RUNNER_NAME": "ci-1", "RUNNER_LABELS": "gpu"}))
	id := r.HoldJob(sim.Job{Name: "deploy"})
	want := s.AwaitStatus("all that is known of the job", func(status harness.Status) bool {
		return status.Job != nil && status.Job.ID != 0 && status.Job.Step != ""
	})
	wantCode(t, s.Beside(nil, "status").Wait(), 0, "busy", "ci-1", "gpu", "deploy", sim.Repo.URL(), sim.Version)

	var got harness.Status
	mustDo(t, json.Unmarshal([]byte(s.Beside(nil, "status", "--json").Wait().Stdout), &got))
	got.LastContact = want.LastContact
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("status --json differs from /status (-want +got):\n%s", diff)
	}
	finishJob(r, id)
}

func TestStatusLeavesOutWhatIsNotKnown(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.REST, sim.Always, sim.ServerError())
	s := r.Start(ephemeralPAT)
	s.AwaitStatus("a retry", func(status harness.Status) bool { return !status.NextRetry.IsZero() })
	wantCode(t, s.Beside(nil, "status").Wait(), 0, "registering", "500")

	body := s.WantHTTP("/status", http.StatusOK)
	for _, unknown := range []string{`"last_contact"`, `"job"`, `"exit"`, `"id"`, "0001-01-01", "null"} {
		if strings.Contains(body, unknown) {
			t.Errorf("/status has %s: %s", unknown, body)
		}
	}
}

func TestEndpointsAreReadOnlyAndCallNobody(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaEphemeralPAT)
	for _, route := range []string{"/readyz", "/livez", "/healthz", "/status", "/metrics"} {
		s.WantHTTP(route, http.StatusOK)
		response, err := http.Post("http://"+s.HealthAddr()+route, "text/plain", nil)
		mustDo(t, err)
		mustDo(t, response.Body.Close())
		if response.StatusCode != http.StatusMethodNotAllowed {
			t.Errorf("POST %s answered %d, want 405", route, response.StatusCode)
		}
	}
	s.WantHTTP("/debug/pprof/", http.StatusNotFound)
	r.WantCalls(sim.REST, 1)
}

func TestCommandsNeverReachANeighbour(t *testing.T) {
	t.Parallel()
	r, _ := startIdle(t, viaPAT)
	for _, line := range []string{"probe live", "status", "wait --timeout 200ms"} {
		wantCode(t, r.Sibling().Run(privateSocket, strings.Fields(line)...), 1)
	}
}

// privateSocket leaves the health address at its default, so a subcommand looks for the socket.
var privateSocket = harness.Env{"RUNNER_INIT_HEALTH_ADDR": harness.Unset}

func TestPrivateSocket(t *testing.T) {
	t.Parallel()
	each(t, map[string]func(*harness.Rig) harness.Env{
		"with the port off":  func(*harness.Rig) harness.Env { return harness.Env{"RUNNER_INIT_HEALTH_ADDR": "off"} },
		"in the home":        func(r *harness.Rig) harness.Env { return harness.Env{"TMPDIR": r.File("no folder", "")} },
		"TMPDIR is too long": func(r *harness.Rig) harness.Env { return harness.Env{"TMPDIR": r.Dir(strings.Repeat("x", 120))} },
	}, func(t *testing.T, settings func(*harness.Rig) harness.Env) {
		r := harness.New(t)
		env := settings(r)
		s := r.Start(withPAT.With(env))
		s.AwaitReady()
		wantCode(t, s.Beside(env, "probe", "ready").Wait(), 0)
	})
}

// A restarted container finds the socket of a supervisor that was killed.
func TestStaleSocketIsReplaced(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	shared := harness.Env{"TMPDIR": r.Dir("tmp")}
	mend := r.GitHub.Inject(sim.REST, sim.Always, sim.ServerError())
	killed := r.Start(ephemeralPAT.With(shared))
	killed.AwaitState("registering")
	killed.Signal(syscall.SIGKILL)
	killed.Wait()
	wantCode(t, killed.Beside(shared, "probe", "live").Wait(), 1)

	mend()
	s := r.Start(withPAT.With(shared))
	s.AwaitReady()
	wantCode(t, s.Beside(shared, "probe", "ready").Wait(), 0)
}

func TestInstall(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	dir := r.Dir("tools")
	wantCode(t, r.Run(withoutSettings, "install", dir), 0)
	s := r.Start(ephemeralPAT, append(unprivileged(r), harness.Program(filepath.Join(dir, "runner-init")))...)
	s.AwaitReady()

	// An init container runs again when its pod's sandbox does, and the old copy may be in use.
	wantCode(t, r.Run(withoutSettings, "install", dir), 0)
	serveJob(r)
	s.AwaitExit(harness.JobCompleted)
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 1 {
		t.Errorf("the folder holds %v (%v), want only the binary", entries, err)
	}
}

func TestInstallFailsAloud(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	wantCode(t, r.Run(nil, "install", r.File("no folder", "")), 1, "no folder")
}
