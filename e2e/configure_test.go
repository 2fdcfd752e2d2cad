//go:build linux

package e2e_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// dnsFailure is how configure ends when the cluster's DNS is not up yet.
var dnsFailure = sim.Exit(1, "Resource temporarily unavailable (api.github.com:443)")

func TestConfigureFailsTwiceThenWorks(t *testing.T) {
	t.Parallel()
	each(t, map[string][]harness.Option{"as a child": nil, "as PID 1": {harness.AsPID1()}}, func(t *testing.T, options []harness.Option) {
		r := harness.New(t)
		r.GitHub.Script(sim.Configure, 2, sim.Behaviour{Before: dnsFailure})
		connect := r.GitHub.Inject(sim.To(sim.CreateSession), sim.Always, sim.ServerError())
		s := r.Start(withPAT, options...)

		s.AwaitStatus("the first failure", func(status harness.Status) bool {
			return strings.Contains(status.LastError, "Resource temporarily unavailable")
		})
		wantAliveButNotReady(s)
		r.AwaitCalls(sim.To(sim.CreateSession), 2)
		wantAliveButNotReady(s) // "Connected to GitHub" has been printed, and is not readiness

		connect()
		s.AwaitReady()
		s.WantHTTP("/readyz", http.StatusOK)
		if got := s.Status().RegistrationAttempts; got != 3 {
			t.Errorf("%d registration attempts, want 3", got)
		}
		r.WantProcesses(sim.Run, 1)
		s.Stop()
		r.WantNoRunners()
	})
}

func wantAliveButNotReady(s *harness.Supervisor) (cause string) {
	s.WantHTTP("/livez", http.StatusOK)
	return s.WantHTTP("/readyz", http.StatusServiceUnavailable)
}

func TestConfigureThatNeverWorksTimesOut(t *testing.T) {
	t.Parallel()
	type attempt struct {
		sim.Behaviour
		cause string
	}
	const deadline = 6 * time.Second
	each(t, map[string]attempt{
		"fails":                   {sim.Behaviour{Before: dnsFailure}, "Resource temporarily unavailable"},
		"fails in unknown words":  {sim.Behaviour{Before: sim.Exit(1, "The moon is in the way.")}, "The moon is in the way"},
		"crashes":                 {sim.Behaviour{Before: sim.Crash()}, "injected fault"},
		"hangs":                   {sim.Behaviour{Before: sim.Act{Stall: true}}, "configure"},
		"hangs, deaf to signals":  {sim.Behaviour{Before: sim.Act{Stall: true}, IgnoreSignals: true}, "configure"},
		"exits 0 without files":   {sim.Behaviour{Before: sim.Exit(0)}, "code 0"},
		"exits 0 with empty file": {sim.Behaviour{Before: sim.Act{Files: map[string][]byte{".runner": nil}, Exit: true}}, ".runner"},
		"fails after registering": {sim.Behaviour{Midway: dnsFailure}, "Resource temporarily unavailable"},
	}, func(t *testing.T, c attempt) {
		r := harness.New(t)
		r.GitHub.Script(sim.Configure, sim.Always, c.Behaviour)
		s := r.Start(withPAT.With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": deadline.String(), "RUNNER_INIT_ATTEMPT_TIMEOUT": "2s"}))

		exit := s.AwaitExit(harness.RegistrationTimeout).Names(c.cause)

		if exit.Took < deadline {
			t.Errorf("gave up after %v, before the deadline of %v", exit.Took, deadline)
		}
		if tries := len(r.GitHub.Processes(sim.Configure)); tries < 2 {
			t.Errorf("configure ran %d times, want a retry", tries)
		}
		r.WantProcesses(sim.Run, 0)
		r.WantNoRunners()
	})
}

func TestConfigureGetsTheSettings(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	group, token := r.GitHub.AddGroup(sim.Org, "GPU Pool"), r.GitHub.NewRegistrationToken(sim.Org)
	r.Start(harness.Env{
		"RUNNER_URL": sim.Org.URL(), "RUNNER_TOKEN": token, "RUNNER_NAME": "ci-1", "RUNNER_GROUP": "gpu pool",
		"RUNNER_LABELS": "gpu,big", "RUNNER_NO_DEFAULT_LABELS": "true", "RUNNER_WORKDIR": "jobs",
		"RUNNER_EPHEMERAL": "true", "DISABLE_RUNNER_UPDATE": "true",
	}).AwaitReady()

	want := sim.Runner{
		ID: 1, Name: "ci-1", Scope: sim.Org, GroupID: group, Labels: []string{"gpu", "big"},
		WorkFolder: "jobs", Ephemeral: true, DisableUpdate: true, Online: true, Sessions: 1,
	}
	if diff := cmp.Diff(want, r.OnlyRunner(), cmpopts.IgnoreFields(sim.Runner{}, "CreatedBy", "Polls")); diff != "" {
		t.Errorf("runner (-want +got):\n%s", diff)
	}
	if configure := r.AwaitProcess(sim.Configure, 1); strings.Contains(strings.Join(configure.Args, " "), token) {
		t.Errorf("the token is among configure's arguments: %q", configure.Args)
	}
	r.WantCalls(sim.REST, 0)
}

func TestConfigureIsRetriedAfterWhatCanPass(t *testing.T) {
	t.Parallel()
	each(t, map[string]sim.Fault{
		"500":                sim.ServerError(),
		"503":                sim.Status(http.StatusServiceUnavailable, "Service Unavailable"),
		"dropped connection": {Drop: true},
	}, func(t *testing.T, fault sim.Fault) {
		r := harness.New(t)
		r.GitHub.Inject(sim.To(sim.Authenticate), configureTries, fault)
		r.Start(viaToken(r)).AwaitReady()
		r.WantProcesses(sim.Configure, 2)
	})
}

// configureTries is how often one configure process repeats a failing request.
const configureTries = 3

func TestRefusedFreshTokenIsReplaced(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.To(sim.Authenticate), 1, sim.Status(http.StatusNotFound, "Not Found"))
	r.Start(withPAT).AwaitReady()
	r.WantCalls(sim.To(sim.RegistrationToken), 2)
}
