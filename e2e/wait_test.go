//go:build linux

package e2e_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// startFailing returns a supervisor whose registration fails until mend is called.
func startFailing(t *testing.T) (r *harness.Rig, s *harness.Supervisor, mend func()) {
	t.Helper()
	r = harness.New(t)
	mend = r.GitHub.Inject(sim.REST, sim.Always, sim.Status(http.StatusBadGateway, "the mesh is down"))
	s = r.Start(ephemeralPAT)
	s.AwaitStatus("the cause", func(status harness.Status) bool { return status.LastError != "" })
	return r, s, mend
}

// startWaiting returns once the command has shown, as progress, that the supervisor is registering.
func startWaiting(s *harness.Supervisor, args ...string) *harness.Supervisor {
	waiter := s.Beside(nil, append([]string{"wait"}, args...)...)
	waiter.Await("progress", func() bool { return strings.Contains(waiter.Output()+waiter.Log(), "registering") })
	return waiter
}

func TestWaitForARunnerThatIsAlreadyUp(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	wantCode(t, s.Beside(harness.Env{"RUNNER_URL": "not valid, and not needed"}, "wait").Wait(), 0)
	id := r.HoldJob(sim.Job{})
	wantCode(t, s.Beside(nil, "wait").Wait(), 0)
	finishJob(r, id)
}

func TestWaitForARunnerThatIsAlreadyDead(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	s := r.Start(harness.Env{"GITHUB_PAT": "ghp_revoked"})
	s.AwaitExit(harness.RegistrationRejected)
	wantCode(t, s.Beside(nil, "wait").Wait(), 1, "registration_rejected")
}

func TestWaitThatStartsBeforeTheSupervisor(t *testing.T) {
	t.Parallel()
	type start struct {
		env  harness.Env
		code int
		says string
	}
	each(t, map[string]start{
		"ready":    {withPAT, 0, "ready"},
		"rejected": {harness.Env{"GITHUB_PAT": "ghp_revoked"}, 1, "registration_rejected"},
		"invalid":  {nil, 1, "invalid_config"},
	}, func(t *testing.T, c start) {
		r := harness.New(t)
		shared := harness.Env{"TMPDIR": r.Dir("tmp")}
		waiter := r.Start(shared.With(privateSocket), harness.Args("wait"))
		waiter.AwaitLog("no supervisor answers")
		r.Start(shared.With(c.env))
		wantCode(t, waiter.Wait(), c.code, c.says)
	})
}

func TestWaitIsNotMisledByAnEarlierLife(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	shared := harness.Env{"TMPDIR": r.Dir("tmp")}
	r.Start(shared).AwaitExit(harness.InvalidConfig)
	s := r.Start(shared.With(withPAT))
	s.AwaitState("registering")
	wantCode(t, s.Beside(shared, "wait").Wait(), 0)
}

func TestWaitFollowsAFailingRegistration(t *testing.T) {
	t.Parallel()
	type turn struct {
		take func(r *harness.Rig, s *harness.Supervisor, mend func())
		code int
		says string
	}
	each(t, map[string]turn{
		"mended": {func(_ *harness.Rig, _ *harness.Supervisor, mend func()) { mend() }, 0, "the mesh is down"},
		"rejected": {func(r *harness.Rig, _ *harness.Supervisor, mend func()) {
			r.GitHub.Revoke(sim.PAT)
			mend()
		}, 1, "registration_rejected"},
		"stopped": {func(_ *harness.Rig, s *harness.Supervisor, _ func()) { s.Signal(syscall.SIGTERM) }, 1, "stop_requested"},
		"killed":  {func(_ *harness.Rig, s *harness.Supervisor, _ func()) { s.Signal(syscall.SIGKILL) }, 1, "registering"},
	}, func(t *testing.T, c turn) {
		r, s, mend := startFailing(t)
		local, remote := startWaiting(s), startWaiting(s, "--url", "http://"+s.HealthAddr())
		c.take(r, s, mend)
		wantCode(t, local.Wait(), c.code, c.says)
		wantCode(t, remote.Wait(), c.code, c.says)
	})
}

// With a job already queued, an ephemeral runner is ready only for an instant.
func TestWaitSeesABriefReadiness(t *testing.T) {
	t.Parallel()
	r, s, mend := startFailing(t)
	waiter := startWaiting(s)
	r.GitHub.Queue(sim.Job{})
	mend()
	s.AwaitExit(harness.JobCompleted)
	wantCode(t, waiter.Wait(), 0)
}

func TestWaitDoesNotTakeADrainedJobForReadiness(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	id := r.HoldJob(sim.Job{})
	s.AwaitState("busy")
	s.Signal(syscall.SIGTERM)
	s.AwaitState("draining")
	waiter := s.Beside(nil, "wait")
	waiter.Await("progress", func() bool { return strings.Contains(waiter.Log(), "draining") })
	finishJob(r, id)
	wantCode(t, waiter.Wait(), 1, "stop_requested")
}

func TestWaitTimesOutWithTheLastStateAndCause(t *testing.T) {
	t.Parallel()
	_, s, _ := startFailing(t)
	exit := s.Beside(nil, "wait", "--timeout", "3s").Wait()
	lines := strings.Split(strings.TrimSpace(exit.Stdout+exit.Stderr), "\n")
	wantParts(t, lines[len(lines)-1], "registering", "the mesh is down")
	if exit.Code != 1 || exit.Took < 3*time.Second {
		t.Errorf("exit %d after %v, want exit 1 after 3s", exit.Code, exit.Took)
	}
}

func TestWaitIsNotFooledByAnotherServer(t *testing.T) {
	t.Parallel()
	each(t, map[string]http.HandlerFunc{
		"says yes to all": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>OK</html>") },
		"never answers":   func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	}, func(t *testing.T, handler http.HandlerFunc) {
		server := httptest.NewServer(handler)
		defer server.Close()
		wantCode(t, harness.New(t).Run(nil, "wait", "--timeout", "500ms", "--url", server.URL), 1)
	})
}
