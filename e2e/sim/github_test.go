package sim_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v62/github"

	"github.com/runner-init/runner-init/e2e/sim"
)

// These tests use go-github as a reader that was written against the real API.

func start(tb testing.TB, options sim.Options) *sim.GitHub {
	tb.Helper()
	g, err := sim.Start(options)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(g.Close)
	return g
}

func client(g *sim.GitHub, token string) *github.Client {
	c := github.NewClient(&http.Client{Transport: &http.Transport{}}).WithAuthToken(token)
	c.BaseURL, _ = url.Parse(g.APIURLFor("test") + "/api/v3/")
	return c
}

func register(ctx context.Context, c *github.Client, name string) (*github.Response, error) {
	_, response, err := c.Actions.GenerateRepoJITConfig(ctx, "acme", "app",
		&github.GenerateJITConfigRequest{Name: name, RunnerGroupID: 1, Labels: []string{"self-hosted"}})
	return response, err
}

// expectStatus returns a check for the results of a call.
func expectStatus(t *testing.T, want int) func(*github.Response, error) {
	t.Helper()
	return func(response *github.Response, err error) {
		t.Helper()
		if response == nil || response.StatusCode != want {
			t.Fatalf("got %v (%v), want status %d", response, err, want)
		}
	}
}

func TestLifeOfARunnerInARenamedRepository(t *testing.T) {
	g, ctx := start(t, sim.Options{}), t.Context()
	g.Rename(sim.Repo, "repos/acme/renamed")
	c := client(g, sim.PAT)

	expectStatus(t, http.StatusCreated)(register(ctx, c, "ci-1"))
	expectStatus(t, http.StatusConflict)(register(ctx, c, "CI-1"))
	g.SetPresence(1, false, true)
	expectStatus(t, http.StatusUnprocessableEntity)(c.Actions.RemoveRunner(ctx, "acme", "app", 1))
	g.SetPresence(1, true, false)
	expectStatus(t, http.StatusNoContent)(c.Actions.RemoveRunner(ctx, "acme", "app", 1))
	expectStatus(t, http.StatusNotFound)(c.Actions.RemoveRunner(ctx, "acme", "app", 1))

	if got := g.Runner(1); got.RemovedBy != sim.ByRequest || got.CreatedBy.Client != "test" || got.CreatedBy.Credential != sim.PAT {
		t.Errorf("the record is %+v", got)
	}
}

func TestGroupsComeInPages(t *testing.T) {
	g := start(t, sim.Options{})
	for i := range 100 {
		g.AddGroup(sim.Org, fmt.Sprint(i))
	}
	options := &github.ListOrgRunnerGroupOptions{ListOptions: github.ListOptions{PerPage: 500}}
	for _, want := range []struct{ groups, next int }{{100, 2}, {1, 0}} {
		page, response, err := client(g, sim.PAT).Actions.ListOrganizationRunnerGroups(t.Context(), "acme", options)
		expectStatus(t, http.StatusOK)(response, err)
		if len(page.RunnerGroups) != want.groups || response.NextPage != want.next || page.TotalCount != 101 {
			t.Errorf("%d of %d groups, then page %d, want %+v of 101", len(page.RunnerGroups), page.TotalCount, response.NextPage, want)
		}
		options.Page = response.NextPage
	}
}

func TestJWTIsJudgedByGitHubsClock(t *testing.T) {
	g, app := start(t, sim.Options{ClockSkew: time.Hour}), sim.NewApp()
	g.AddApp(app)
	for expiry, want := range map[time.Duration]string{
		5 * time.Minute: "future time", 65 * time.Minute: "", 75 * time.Minute: "too far in the future",
	} {
		claims := jwt.MapClaims{"iss": app.ID, "iat": time.Now().Unix(), "exp": time.Now().Add(expiry).Unix()}
		signed, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(app.Key)
		if err != nil {
			t.Fatal(err)
		}
		_, _, err = client(g, signed).Apps.CreateInstallationToken(t.Context(), app.InstallationID, nil)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("expiry in %v: got %v, want %q", expiry, err, want)
		}
	}
}

func TestTokensShareTheQuota(t *testing.T) {
	g := start(t, sim.Options{})
	g.AddPAT("ghp_other", sim.FullAccess)
	g.SetQuota(sim.Quota{Limit: 1, Window: time.Hour})
	expectStatus(t, http.StatusCreated)(register(t.Context(), client(g, sim.PAT), "ci-1"))

	_, err := register(t.Context(), client(g, "ghp_other"), "ci-2")

	limit, ok := errors.AsType[*github.RateLimitError](err)
	if !ok || !limit.Rate.Reset.Time.Equal(g.Calls(sim.REST)[1].QuietUntil) {
		t.Errorf("got %v, want a rate limit that ends when the record says", err)
	}
}

func TestLostReplyTakesEffect(t *testing.T) {
	g := start(t, sim.Options{})
	g.Inject(sim.To(sim.GenerateJITConfig), 1, sim.LostReply())
	if response, err := register(t.Context(), client(g, sim.PAT), "ci-1"); response != nil {
		t.Errorf("got an answer: %v, %v", response, err)
	}
	expectStatus(t, http.StatusConflict)(register(t.Context(), client(g, sim.PAT), "ci-1"))
}

func TestConnectionsAreRefusedForAWhile(t *testing.T) {
	g := start(t, sim.Options{})
	g.RefuseConnections()
	if _, err := register(t.Context(), client(g, sim.PAT), "ci-1"); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v, want a refused connection", err)
	}
	if err := g.AcceptConnections(); err != nil {
		t.Fatal(err)
	}
	expectStatus(t, http.StatusCreated)(register(t.Context(), client(g, sim.PAT), "ci-1"))
}

func TestProxyAnswersForAnyHost(t *testing.T) {
	g, roots := start(t, sim.Options{}), x509.NewCertPool()
	roots.AppendCertsFromPEM(g.CA())
	proxy, _ := url.Parse(g.ProxyURL())
	transport := &http.Transport{Proxy: http.ProxyURL(proxy), TLSClientConfig: &tls.Config{RootCAs: roots}}
	c := github.NewClient(&http.Client{Transport: transport}).WithAuthToken(sim.PAT)
	c.BaseURL.Host = "rest.example"

	expectStatus(t, http.StatusCreated)(register(t.Context(), c, "ci-1"))

	if call := g.Runner(1).CreatedBy; !call.Proxied || call.Host != "rest.example" {
		t.Errorf("the record is %+v", call)
	}
}

func BenchmarkThousandRegistrations(b *testing.B) {
	for b.Loop() {
		c := client(start(b, sim.Options{}), sim.PAT)
		for i := range 1000 {
			if _, err := register(b.Context(), c, fmt.Sprint("ci-", i)); err != nil {
				b.Fatal(err)
			}
		}
	}
}
