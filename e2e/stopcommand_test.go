//go:build linux

package e2e_test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func TestStopCommandAndOneSignalAreOneRequest(t *testing.T) {
	t.Parallel()
	each(t, map[string]bool{"command first": true, "signal first": false}, func(t *testing.T, commandFirst bool) {
		r, s := startIdle(t, viaPAT.with(unhurried))
		id := r.HoldJob(sim.Job{})
		s.AwaitState("busy")
		if !commandFirst {
			drain(s)
		}
		wantCode(t, s.Beside(nil, "stop").Wait(), 0)
		if commandFirst {
			s.AwaitState("draining")
			s.Signal(syscall.SIGTERM)
		}
		wantCode(t, s.Beside(nil, "stop").Wait(), 0)
		wantSpared(t, r, finishJob(r, id))
		s.AwaitExit(harness.StopRequested)
		r.WantNoRunners()
	})
}

func TestStopWithinOnlyShortens(t *testing.T) {
	t.Parallel()
	type times struct{ grace, within string }
	each(t, map[string]times{"shorter": {"1h", "21s"}, "longer": {"21s", "1h"}}, func(t *testing.T, c times) {
		r, s := startIdle(t, viaPAT.with(harness.Env{"RUNNER_INIT_GRACE_PERIOD": c.grace}))
		r.HoldJob(sim.Job{})
		s.AwaitState("busy")
		if c.grace == "1h" {
			drain(s)
		}
		wantCode(t, s.Beside(nil, "stop", "--within", c.within).Wait(), 0)
		s.AwaitExit(harness.JobInterrupted)
	})
}

func TestStopCommandWaitsForASupervisorThatIsStarting(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	shared := harness.Env{"TMPDIR": r.Dir("tmp")}
	stop := r.Start(shared, harness.Args("stop"))
	s := r.Start(withPAT.With(shared))
	wantCode(t, stop.Wait(), 0)
	s.AwaitExit(harness.StopRequested)
	r.WantNoRunners()
}

func TestHealthPortTakesNoStop(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	response, err := http.Post("http://"+s.HealthAddr()+"/stop?within=0s", "", nil)
	mustDo(t, err)
	mustDo(t, response.Body.Close())
	if response.StatusCode != http.StatusMethodNotAllowed {
		t.Errorf("POST /stop answered %d, want 405", response.StatusCode)
	}
	wantCode(t, r.Sibling().Run(harness.Env{"RUNNER_INIT_HEALTH_ADDR": s.HealthAddr()}, "stop"), 1, "no supervisor")
	s.WantHTTP("/readyz", http.StatusOK)
}
