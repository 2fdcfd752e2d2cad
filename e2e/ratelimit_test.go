//go:build linux

package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// wantQuiet fails unless a rate limit was named, and no later call came before its end.
func wantQuiet(t *testing.T, calls []sim.Call) {
	t.Helper()
	var until time.Time
	for _, call := range calls {
		if early := until.Sub(call.Time); early > 0 {
			t.Errorf("%s %s came %v before the end of a rate limit", call.Method, call.Path, early)
		}
		if call.QuietUntil.After(until) {
			until = call.QuietUntil
		}
	}
	if until.IsZero() {
		t.Error("no call met a rate limit")
	}
}

func spentQuota(status int, window time.Duration) func(*sim.GitHub) {
	return func(github *sim.GitHub) {
		github.SetQuota(sim.Quota{Limit: 100, Used: 100, Window: window, Status: status})
	}
}

func secondaryLimit(status int, wait time.Duration) func(*sim.GitHub) {
	return func(github *sim.GitHub) { github.Inject(sim.REST, 1, sim.SecondaryLimit(status, wait)) }
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	t.Parallel()
	type limit struct {
		impose func(*sim.GitHub)
		skew   time.Duration
	}
	const wait = 3 * time.Second
	each(t, map[string]limit{
		"primary, 403":        {spentQuota(403, wait), 0},
		"primary, 429":        {spentQuota(429, wait), 0},
		"primary, slow clock": {spentQuota(403, wait), time.Hour},
		"primary, fast clock": {spentQuota(403, wait), -time.Hour},
		"secondary, 403":      {secondaryLimit(403, wait), 0},
		"secondary, 429":      {secondaryLimit(429, wait), 0},
	}, func(t *testing.T, c limit) {
		each(t, bothWays, func(t *testing.T, env harness.Env) {
			r := harness.NewWith(t, sim.Options{ClockSkew: c.skew})
			c.impose(r.GitHub)
			r.Start(env).AwaitReady()
			wantQuiet(t, r.GitHub.Calls(sim.Everything))
		})
	})
}

func TestRateLimitPastTheDeadlineIsSatOutInSilence(t *testing.T) {
	t.Parallel()
	each(t, map[string]func(*sim.GitHub){
		"primary":                  spentQuota(403, time.Hour),
		"secondary":                secondaryLimit(429, time.Hour),
		"secondary, no time named": secondaryLimit(403, 0),
	}, func(t *testing.T, impose func(*sim.GitHub)) {
		const deadline = 4 * time.Second
		r := harness.New(t)
		impose(r.GitHub)
		exit := r.Start(ephemeralPAT.With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": deadline.String()})).
			AwaitExit(harness.RegistrationTimeout).Names("rate limit")
		if exit.Took < deadline {
			t.Errorf("exited after %v, so a restart would call again before the deadline of %v", exit.Took, deadline)
		}
		r.WantCalls(sim.Everything, 1)
	})
}

func TestSecondaryLimitIsNotTakenForTheQuotasReset(t *testing.T) {
	t.Parallel()
	r, fault := harness.New(t), sim.SecondaryLimit(http.StatusForbidden, 0)
	fault.Header = http.Header{
		"X-Ratelimit-Remaining": {"4000"},
		"X-Ratelimit-Reset":     {fmt.Sprint(time.Now().Add(50 * time.Minute).Unix())},
	}
	r.GitHub.Inject(sim.REST, 1, fault)
	status := r.Start(ephemeralPAT).AwaitStatus("a retry to be planned", func(s harness.Status) bool { return !s.NextRetry.IsZero() })
	if wait := status.NextRetry.Sub(r.GitHub.Calls(sim.REST)[0].Time); wait < time.Minute || wait > 3*time.Minute {
		t.Errorf("the retry comes after %v, want a minute or a little more", wait)
	}
}

func TestRateLimitedConfigureIsNotRepeatedAtOnce(t *testing.T) {
	t.Parallel()
	each(t, map[string]int{"403": 403, "429": 429}, func(t *testing.T, status int) {
		r := harness.New(t)
		r.GitHub.Inject(sim.To(sim.Authenticate), sim.Always, sim.SecondaryLimit(status, 0))
		r.Start(viaToken(r).With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": "5s"})).
			AwaitExit(harness.RegistrationTimeout).Names("rate limit")
		r.WantProcesses(sim.Configure, 1)
	})
}

func TestFleetSpreadsOut(t *testing.T) {
	t.Parallel()
	const fleet = 10
	each(t, map[string]sim.Fault{
		"after an error":     sim.ServerError(),
		"after a rate limit": sim.SecondaryLimit(http.StatusTooManyRequests, 2*time.Second),
	}, func(t *testing.T, fault sim.Fault) {
		r := harness.New(t)
		var (
			members []*harness.Supervisor
			calls   []sim.Matcher
		)
		for i := range fleet {
			name := fmt.Sprint("ci-", i)
			own := func(c sim.Call) bool { return c.Client == name && c.Endpoint == sim.GenerateJITConfig }
			r.GitHub.Inject(own, 1, fault)
			calls = append(calls, own)
			members = append(members, r.Sibling().Start(ephemeralPAT.With(harness.Env{"RUNNER_NAME": name, "RUNNER_API_URL": r.GitHub.APIURLFor(name)})))
		}

		var waits []time.Duration
		for i, member := range members {
			member.AwaitReady()
			own := r.GitHub.Calls(calls[i])
			waits = append(waits, own[1].Time.Sub(own[0].Time))
		}
		if spread := slices.Max(waits) - slices.Min(waits); spread < 200*time.Millisecond {
			t.Errorf("%d runners retried within %v of each other: %v", fleet, spread, waits)
		}
	})
}

func TestRateLimitHoldsAtEveryEndpoint(t *testing.T) {
	t.Parallel()
	each(t, map[string]sim.Endpoint{
		"installation": sim.Installation, "access token": sim.AccessToken, "groups": sim.ListGroups,
		"runners": sim.ListRunners, "removal": sim.DeleteRunner,
	}, func(t *testing.T, endpoint sim.Endpoint) {
		r := harness.New(t)
		r.GitHub.AddGroup(sim.Org, "GPU")
		r.GitHub.AddRunner(sim.Runner{Name: "ci-1", Scope: sim.Org})
		r.GitHub.Inject(sim.To(endpoint), 1, sim.SecondaryLimit(http.StatusForbidden, 2*time.Second))
		r.Start(ephemeralWays["App"](r).With(namedCI1).With(harness.Env{"RUNNER_URL": sim.Org.URL(), "RUNNER_GROUP": "GPU"})).AwaitReady()
		wantQuiet(t, r.GitHub.Calls(sim.REST))
		r.OnlyRunner()
	})
}

func TestRateLimitHoldsForTheCleanUpAtAStop(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.REST, 1, sim.LostReply())
	r.GitHub.Inject(sim.REST, 1, sim.SecondaryLimit(http.StatusTooManyRequests, time.Hour))
	s := r.Start(ephemeralPAT)
	s.AwaitStatus("the rate limit", func(status harness.Status) bool { return strings.Contains(status.LastError, "rate limit") })
	s.Stop()
	wantQuiet(t, r.GitHub.Calls(sim.REST))
}

func TestRateLimitSurvivesARestart(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.REST, 1, sim.SecondaryLimit(http.StatusTooManyRequests, 10*time.Minute))
	for _, cause := range []string{"429", "an earlier start"} {
		s := r.Start(ephemeralPAT)
		s.AwaitStatus("the rate limit", func(status harness.Status) bool { return strings.Contains(status.LastError, cause) })
		s.Stop()
	}
	r.WantCalls(sim.REST, 1)

	// Other credentials have a limit of their own.
	r.GitHub.AddPAT("ghp_other", sim.FullAccess)
	r.Start(ephemeralPAT.With(harness.Env{"GITHUB_PAT": "ghp_other"})).AwaitReady()
}
