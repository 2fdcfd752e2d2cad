//go:build linux

package e2e_test

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// installApp makes an App known to GitHub and returns the settings that name it by
// its numeric id, where viaApp uses the client id.
func installApp(github *sim.GitHub, app sim.App) harness.Env {
	github.AddApp(app)
	return harness.Env{"GITHUB_APP_ID": fmt.Sprint(app.ID), "GITHUB_APP_PRIVATE_KEY": app.PEM()}
}

// foreignKey returns a key that GitHub does not know.
func foreignKey(t *testing.T) string {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	return sim.App{Key: key}.PEM()
}

func TestAppCorrectsForTheNodesClock(t *testing.T) {
	t.Parallel()
	each(t, map[string]time.Duration{
		"an hour slow": time.Hour, "an hour fast": -time.Hour, "three minutes fast": -3 * time.Minute, "a year slow": 365 * 24 * time.Hour,
	}, func(t *testing.T, skew time.Duration) {
		r := harness.NewWith(t, sim.Options{ClockSkew: skew})
		s := r.Start(installApp(r.GitHub, sim.NewApp()))
		s.AwaitReady()
		s.AwaitLog("clock")
		s.Stop()

		r.WantNoRunners()
		r.WantCalls(func(c sim.Call) bool { return c.Status == http.StatusUnauthorized }, 1)
		r.WantCalls(func(c sim.Call) bool { return c.Endpoint == sim.AccessToken && c.Status == http.StatusCreated }, 1)
	})
}

func TestAppRenewsAnExpiredToken(t *testing.T) {
	t.Parallel()
	const life = 3 * time.Second
	r := harness.NewWith(t, sim.Options{TokenLife: life})
	s := r.Start(ephemeralWays["App"](r))
	s.AwaitReady()
	issued := time.Now()
	r.Await("the token to expire", func() bool { return time.Since(issued) > life })

	s.Stop()

	r.WantNoRunners()
	r.WantCalls(sim.To(sim.DeleteRunner), 1)
}

func TestAppRenewsARevokedToken(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	s := r.Start(ephemeralWays["App"](r))
	s.AwaitReady()
	r.GitHub.Revoke(r.OnlyRunner().CreatedBy.Credential)

	s.Stop()

	r.WantNoRunners()
	r.WantCalls(sim.To(sim.Installation), 1)
	r.WantCalls(sim.To(sim.AccessToken), 2)
}

func TestAppIsRejected(t *testing.T) {
	t.Parallel()
	type refusal struct {
		change func(*sim.App)
		env    harness.Env
		names  string
	}
	same := func(*sim.App) {}
	each(t, map[string]refusal{
		"another App's key":  {same, harness.Env{"GITHUB_APP_PRIVATE_KEY": foreignKey(t)}, "key"},
		"unknown id":         {same, harness.Env{"GITHUB_APP_ID": "13"}, "App"},
		"wrong installation": {same, harness.Env{"GITHUB_APP_INSTALLATION_ID": "999"}, "installation"},
		"enterprise":         {same, harness.Env{"RUNNER_URL": sim.Enterprise.URL()}, "enterprise"},
		"not installed":      {func(a *sim.App) { a.InstalledOn = nil }, nil, "install"},
		"suspended":          {func(a *sim.App) { a.Suspended = true }, nil, "suspended"},
		"read-only":          {func(a *sim.App) { a.Access = sim.ReadOnly }, nil, "administration"},
	}, func(t *testing.T, c refusal) {
		r, app := harness.New(t), sim.NewApp()
		c.change(&app)
		wantRejected(t, r, installApp(r.GitHub, app).With(c.env), c.names)
	})
}

func TestAppMintsOnlyOneMoreTokenAfterA401(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.To(sim.GenerateJITConfig), sim.Always, sim.Status(http.StatusUnauthorized, "Bad credentials"))
	wantRejected(t, r, ephemeralWays["App"](r), "Bad credentials")
	r.WantCalls(sim.To(sim.AccessToken), 2)
}

// octokit/auth-app.js#65
func TestAppWaitsUntilItsNewTokenIsKnown(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.To(sim.GenerateJITConfig), 2, sim.Status(http.StatusUnauthorized, "Bad credentials"))
	r.Start(ephemeralWays["App"](r)).AwaitReady()
	r.WantCalls(sim.To(sim.AccessToken), 1)
}
