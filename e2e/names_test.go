//go:build linux

package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

var namedCI1 = harness.Env{"RUNNER_NAME": "ci-1"}

// wantUntouched fails if another runner was removed or taken over.
func wantUntouched(t *testing.T, r *harness.Rig, holder sim.Runner) {
	t.Helper()
	if got := r.GitHub.Runner(holder.ID); got.RemovedBy != "" || got.Replaced > 0 {
		t.Errorf("another runner was evicted: %+v", got)
	}
}

// eachHolderThatStays tests both ways of registering against each kind of runner that must keep its name.
func eachHolderThatStays(t *testing.T, name string, test func(*testing.T, *harness.Rig, harness.Env, sim.Runner)) {
	t.Helper()
	each(t, map[string]sim.Runner{
		"online": {Name: name, Online: true}, "in a job": {Name: name, Online: true, Busy: true}, "offline but busy": {Name: name, Busy: true},
	}, func(t *testing.T, holder sim.Runner) {
		each(t, bothWays, func(t *testing.T, env harness.Env) {
			r := harness.New(t)
			test(t, r, env, r.GitHub.AddRunner(holder))
		})
	})
}

func TestOfflineHolderOfTheNameIsReplaced(t *testing.T) {
	t.Parallel()
	each(t, map[string]string{"same case": "ci-1", "other case": "CI-1"}, func(t *testing.T, name string) {
		each(t, bothWays, func(t *testing.T, env harness.Env) {
			r := harness.New(t)
			r.GitHub.AddRunner(sim.Runner{Name: name})
			r.Start(env.With(namedCI1)).AwaitReady()
			if got := r.OnlyRunner(); !got.Online || !strings.EqualFold(got.Name, name) {
				t.Errorf("want ci-1 online, got %+v", got)
			}
		})
	})
}

func TestHolderIsFoundOnAServerThatIgnoresTheNameFilter(t *testing.T) {
	t.Parallel()
	r := harness.NewWith(t, sim.Options{NoJITConfig: true})
	for i := range 150 {
		r.GitHub.AddRunner(sim.Runner{Name: fmt.Sprint("other-", i)})
	}
	holder := r.GitHub.AddRunner(sim.Runner{Name: "ci-1", Online: true})
	r.Start(withPAT.With(namedCI1).With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": "4s"})).AwaitExit(harness.RegistrationTimeout)
	wantUntouched(t, r, holder)
	r.WantCalls(sim.To(sim.DeleteRunner), 0)
}

func TestDefaultNameGetsASuffixWhereTheHolderStays(t *testing.T) {
	t.Parallel()
	host, _ := os.Hostname()
	eachHolderThatStays(t, host, func(t *testing.T, r *harness.Rig, env harness.Env, holder sim.Runner) {
		s := r.Start(env)
		s.AwaitReady()
		if name := s.Status().Runner.Name; name == host || !strings.HasPrefix(name, host[:min(len(host), 40)]) {
			t.Errorf("registered as %q, want %q with a suffix", name, host)
		}
		s.Stop()
		wantUntouched(t, r, holder)
		r.OnlyRunner()
	})
}

func TestExplicitNameTimesOutWhereTheHolderStays(t *testing.T) {
	t.Parallel()
	eachHolderThatStays(t, "ci-1", func(t *testing.T, r *harness.Rig, env harness.Env, holder sim.Runner) {
		r.Start(env.With(namedCI1).With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": "4s"})).AwaitExit(harness.RegistrationTimeout).Names("ci-1")
		wantUntouched(t, r, holder)
		r.OnlyRunner()
	})
}

func TestExplicitNameIsTakenOnceItsHolderGoesOffline(t *testing.T) {
	t.Parallel()
	eachHolderThatStays(t, "ci-1", func(t *testing.T, r *harness.Rig, env harness.Env, holder sim.Runner) {
		s := r.Start(env.With(namedCI1))
		s.AwaitStatus("the conflict", func(status harness.Status) bool { return strings.Contains(status.LastError, "ci-1") })
		wantUntouched(t, r, holder)

		r.GitHub.SetPresence(holder.ID, false, false)

		s.AwaitReady()
		r.OnlyRunner()
	})
}

func TestOwnEarlierRegistrationIsReplacedThoughItLooksOnline(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	earlier := r.GitHub.AddRunner(sim.Runner{Name: "ci-1", Ephemeral: true, Online: true})
	r.WriteHome(r.GitHub.ConfiguredFiles(earlier.ID))
	r.Start(ephemeralPAT.With(namedCI1)).AwaitReady()
	if r.OnlyRunner().ID == earlier.ID {
		t.Error("the earlier registration is still there")
	}
}

// registering matches the request that makes a runner, in either way.
var registering = sim.To(sim.GenerateJITConfig, sim.Register)

// lostReplies are the ways in which a request works and its caller does not learn of it.
var lostReplies = map[string]sim.Fault{
	"connection closed": sim.LostReply(),
	"504":               {TakesEffect: true, Status: http.StatusGatewayTimeout},
	"no answer":         {TakesEffect: true, Hang: true},
}

func eachLostReply(t *testing.T, test func(*testing.T, harness.Env, sim.Fault)) {
	t.Helper()
	each(t, lostReplies, func(t *testing.T, fault sim.Fault) {
		each(t, bothWays, func(t *testing.T, env harness.Env) {
			test(t, env.With(harness.Env{"RUNNER_INIT_ATTEMPT_TIMEOUT": "4s"}), fault)
		})
	})
}

func TestLostReplyIsCleanedUpByTheNextAttempt(t *testing.T) {
	t.Parallel()
	eachLostReply(t, func(t *testing.T, env harness.Env, fault sim.Fault) {
		r := harness.New(t)
		lift := r.GitHub.Inject(registering, sim.Always, fault)
		s := r.Start(env)
		s.AwaitStatus("a failed attempt", func(status harness.Status) bool { return status.LastError != "" })
		lift()
		s.AwaitReady()
		r.OnlyRunner()
	})
}

func TestLostReplyIsCleanedUpAtTheDeadline(t *testing.T) {
	t.Parallel()
	eachLostReply(t, func(t *testing.T, env harness.Env, fault sim.Fault) {
		r := harness.New(t)
		r.GitHub.Inject(registering, sim.Always, fault)
		r.Start(env.With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": "5s"})).AwaitExit(harness.RegistrationTimeout)
		r.AwaitCalls(registering, 1)
		r.WantNoRunners()
	})
}

func TestLostReplyIsCleanedUpAtAStop(t *testing.T) {
	t.Parallel()
	eachLostReply(t, func(t *testing.T, env harness.Env, fault sim.Fault) {
		r := harness.New(t)
		r.GitHub.Inject(registering, sim.Always, fault)
		s := r.Start(env)
		r.Await("the unseen runner", func() bool { return len(r.GitHub.Runners()) > 0 })
		s.Stop()
		r.WantNoRunners()
	})
}

func TestCleanUpAfterALostReplySparesALiveHolder(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	holder := r.GitHub.AddRunner(sim.Runner{Name: "ci-1", Online: true})
	r.GitHub.Inject(registering, sim.Always, sim.LostReply())
	s := r.Start(ephemeralPAT.With(namedCI1))
	r.AwaitCalls(registering, 1)
	s.Stop()
	wantUntouched(t, r, holder)
}

func TestSuffixKeepsALongDefaultNameWithinTheLimit(t *testing.T) {
	t.Parallel()
	r, host := harness.New(t), strings.Repeat("h", 64)
	holder := r.GitHub.AddRunner(sim.Runner{Name: host, Online: true})
	r.Start(ephemeralPAT, harness.OnHost(host)).AwaitReady() // GitHub refuses a longer name
	wantUntouched(t, r, holder)
}

func TestStopWhileGitHubIsStillRegisteringLeavesNoRunner(t *testing.T) {
	t.Parallel()
	each(t, bothWays, func(t *testing.T, env harness.Env) {
		r := harness.New(t)
		r.GitHub.Inject(registering, 1, sim.Fault{Delay: time.Second})
		s := r.Start(env)
		r.AwaitCalls(registering, 1)
		s.Stop()
		r.Await("GitHub to finish", func() bool { return len(r.GitHub.AllRunners()) > 0 })
		r.WantNoRunners()
	})
}

func TestLostReplyUnderASuffixedNameIsCleanedUp(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	host, _ := os.Hostname()
	r.GitHub.AddRunner(sim.Runner{Name: host, Online: true})
	r.GitHub.Inject(registering, 1, sim.Fault{}) // the conflict is answered
	r.GitHub.Inject(registering, 1, sim.LostReply())
	s := r.Start(ephemeralPAT)
	s.AwaitReady()
	s.Stop()
	if got := r.OnlyRunner().Name; got != host {
		t.Errorf("%q is left, want only the holder %q", got, host)
	}
}

// configure repeats a request whose reply was lost, and is then told that the name is taken.
func TestConflictOfConfigureWithItsOwnLostReplyIsCleanedUp(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.To(sim.Register), 1, sim.LostReply())
	lift := r.GitHub.Inject(sim.To(sim.ListRunners), sim.Always, sim.Fault{Hang: true})
	s := r.Start(withPAT)
	r.AwaitCalls(sim.To(sim.ListRunners), 1)
	lift()
	s.Stop()
	r.WantNoRunners()
}

func TestHolderThatWasOnlineIsSparedWhenItGoesOfflineLater(t *testing.T) {
	t.Parallel()
	each(t, bothWays, func(t *testing.T, env harness.Env) {
		r := harness.New(t)
		host, _ := os.Hostname()
		holder := r.GitHub.AddRunner(sim.Runner{Name: host, Online: true})
		s := r.Start(env)
		s.AwaitReady()
		r.GitHub.SetPresence(holder.ID, false, false)
		s.Stop()
		wantUntouched(t, r, holder)
	})
}
