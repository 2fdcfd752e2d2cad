//go:build linux

package e2e_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// bothWays are the two ways in which a PAT registers.
var bothWays = map[string]harness.Env{"JIT": ephemeralPAT, "configure": withPAT}

func TestEveryScopeRegistersAndDeregisters(t *testing.T) {
	t.Parallel()
	each(t, map[string]sim.Scope{"repository": sim.Repo, "organization": sim.Org, "enterprise": sim.Enterprise}, func(t *testing.T, scope sim.Scope) {
		each(t, bothWays, func(t *testing.T, env harness.Env) {
			r := harness.New(t)
			s := r.Start(env.With(harness.Env{"RUNNER_URL": scope.URL()}))
			s.AwaitReady()
			if got := r.OnlyRunner().Scope; got != scope {
				t.Errorf("registered in %s, want %s", got, scope)
			}
			s.Stop()
			r.WantNoRunners()
		})
	})
}

func TestAPIAddressFollowsTheHost(t *testing.T) {
	t.Parallel()
	type server struct{ url, apiURL, want string }
	each(t, map[string]server{
		"github.com":          {"https://github.com/acme/app", "", "api.github.com/repos/acme/app"},
		"ghe.com":             {"https://acme.ghe.com/acme", "", "api.acme.ghe.com/orgs/acme"},
		"Server":              {"https://git.example/enterprises/acme-corp", "", "git.example/api/v3/enterprises/acme-corp"},
		"Server with a port":  {"https://git.example:8443/acme/app", "", "git.example:8443/api/v3/repos/acme/app"},
		"Server without TLS":  {"http://git.example/acme", "", "git.example/api/v3/orgs/acme"},
		"given, used exactly": {"https://git.example/acme", "https://rest.example", "rest.example/orgs/acme"},
		"given, final slash":  {"https://git.example/acme", "https://rest.example/api/v3/", "rest.example/api/v3/orgs/acme"},
	}, func(t *testing.T, c server) {
		r := harness.New(t) // whose proxy answers for every host
		r.Start(ephemeralPAT.With(trustCA(r)).With(harness.Env{"RUNNER_URL": c.url, "RUNNER_API_URL": c.apiURL})).AwaitReady()
		call := r.OnlyRunner().CreatedBy
		if got, want := call.Host+call.Path, c.want+"/actions/runners/generate-jitconfig"; got != want {
			t.Errorf("called %s, want %s", got, want)
		}
	})
}

func TestGroupIsFoundPastTheFirstPage(t *testing.T) {
	t.Parallel()
	each(t, map[string]sim.Scope{"organization": sim.Org, "enterprise": sim.Enterprise}, func(t *testing.T, scope sim.Scope) {
		r := harness.New(t)
		var last int64
		for i := range 250 {
			last = r.GitHub.AddGroup(scope, fmt.Sprint("Team ", i))
		}
		r.Start(ephemeralPAT.With(harness.Env{"RUNNER_URL": scope.URL(), "RUNNER_GROUP": "team 249"})).AwaitReady()
		if got := r.OnlyRunner().GroupID; got != last {
			t.Errorf("registered in group %d, want %d", got, last)
		}
		r.WantCalls(sim.To(sim.ListGroups), 3)
	})
}

func TestUnknownGroupIsRejected(t *testing.T) {
	t.Parallel()
	each(t, bothWays, func(t *testing.T, env harness.Env) {
		wantRejected(t, harness.New(t), env.With(harness.Env{"RUNNER_URL": sim.Org.URL(), "RUNNER_GROUP": "Nowhere"}), "Nowhere", "group")
	})
}

func TestDefaultGroupIsLookedUpWhenIDOneIsRefused(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.SetDefaultGroupID(sim.Org, 7)
	r.Start(ephemeralPAT.With(harness.Env{"RUNNER_URL": sim.Org.URL()})).AwaitReady()
	if got := r.OnlyRunner(); got.GroupID != 7 || got.CreatedBy.Endpoint != sim.GenerateJITConfig {
		t.Errorf("want a JIT runner in group 7, got %+v", got)
	}
}

func TestRenamedRepository(t *testing.T) {
	t.Parallel()
	each(t, map[string]way{
		"PAT, JIT":       ephemeralWays["PAT"],
		"App, JIT":       ephemeralWays["App"],
		"PAT, configure": viaPAT,
	}, func(t *testing.T, register way) {
		r := harness.New(t)
		r.GitHub.Rename(sim.Repo, "repos/acme/renamed")
		s := r.Start(register(r))
		s.AwaitReady()
		s.Stop()
		r.WantNoRunners()
	})
}

func TestMovedPermanentlyDoesNotFakeARemoval(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	s := r.Start(ephemeralPAT)
	s.AwaitReady()
	// A client that follows this with GET, as Go's does, gets a 200.
	r.GitHub.Inject(sim.To(sim.DeleteRunner), 1, redirect(http.StatusMovedPermanently, r.GitHub.APIURL()+"/repositories/1/actions/runners/1"))
	s.Stop()
	r.WantCalls(sim.To(sim.GetRunner), 0)
	if len(r.GitHub.Runners()) > 0 && len(r.Identity()) == 0 {
		t.Error("the files are gone, though the runner is still registered")
	}
}

func TestTokenDoesNotFollowARedirectToAnotherHost(t *testing.T) {
	t.Parallel()
	r, other := harness.New(t), harness.New(t)
	r.GitHub.Inject(sim.REST, sim.Always, redirect(http.StatusTemporaryRedirect, other.GitHub.APIURL()+"/orgs/acme/actions/runners/generate-jitconfig"))
	if exit := r.Start(ephemeralPAT.With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": "3s"})).Wait().Names("redirect"); exit.Code == 0 {
		t.Error("exit 0")
	}
	other.WantCalls(func(c sim.Call) bool { return c.Credential != "" }, 0)
}

func redirect(status int, location string) sim.Fault {
	return sim.Fault{Status: status, Header: http.Header{"Location": {location}}}
}
