//go:build linux

package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func TestMain(m *testing.M) { harness.Main(m) }

func start(t *testing.T, token string) (*harness.Rig, *harness.Supervisor) {
	t.Parallel()
	r := harness.New(t)
	program := harness.Build(t, "github.com/runner-init/runner-init/examples/embedded")
	return r, r.Start(harness.Env{"GITHUB_PAT": token}, harness.Program(program), harness.Args("-listen", "127.0.0.1:0"))
}

func TestServesAJobAndItsOwnEndpoints(t *testing.T) {
	r, s := start(t, sim.PAT)
	s.AwaitLog("serving")
	_, url, _ := strings.Cut(harness.LineWith(s.Log(), "serving"), "url=")
	if waited := r.Run(nil, "wait", "--url", strings.TrimSpace(url)); waited.Code != 0 {
		t.Fatalf("waiting on the mounted handler gave %d: %s", waited.Code, waited.Stderr)
	}

	r.GitHub.Queue(sim.Job{Name: "build"})
	s.AwaitLog("job ended", "name=build", "result=Succeeded")
	s.Signal(syscall.SIGTERM)
	if exit := s.Wait(); exit.Code != 0 || strings.Contains(exit.Stderr, "state changed") {
		t.Errorf("got exit %d, want 0 and no log of the supervisor's own:\n%s", exit.Code, exit.Stderr)
	}
	r.WantNoRunners()
}

func TestExitsWithTheSupervisorsCode(t *testing.T) {
	_, s := start(t, "ghp_revoked")
	if exit := s.Wait(); exit.Code != 12 {
		t.Errorf("got exit %d, want 12", exit.Code)
	}
}
