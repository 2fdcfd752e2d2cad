//go:build linux

package e2e_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// promptly bounds an exit that must not wait for the five-minute deadline.
const promptly = 20 * time.Second

// wantRejected expects a prompt exit 12 that names each part, with no listener started.
func wantRejected(t *testing.T, r *harness.Rig, env harness.Env, names ...string) harness.Exit {
	t.Helper()
	exit := r.Start(env).AwaitExit(harness.RegistrationRejected).Names(names...)
	if exit.Took > promptly {
		t.Errorf("the exit took %v", exit.Took)
	}
	r.WantProcesses(sim.Run, 0)
	return exit
}

func TestRegistrationTokenIsRejected(t *testing.T) {
	t.Parallel()
	each(t, map[string]func(*sim.GitHub) string{
		"expired": func(github *sim.GitHub) string {
			token := github.NewRegistrationToken(sim.Repo)
			github.Revoke(token)
			return token
		},
		"made for another URL": func(github *sim.GitHub) string { return github.NewRegistrationToken(sim.Org) },
		"answered with 401": func(github *sim.GitHub) string {
			github.Inject(sim.To(sim.Authenticate), sim.Always, sim.Status(http.StatusUnauthorized, "Bad credentials"))
			return github.NewRegistrationToken(sim.Repo)
		},
	}, func(t *testing.T, token func(*sim.GitHub) string) {
		r := harness.New(t)
		wantRejected(t, r, harness.Env{"RUNNER_TOKEN": token(r.GitHub)}, "token", "hour")
		r.WantProcesses(sim.Configure, 1)
	})
}

func TestPATIsRejected(t *testing.T) {
	t.Parallel()
	type refusal struct {
		env   harness.Env
		names []string
	}
	each(t, map[string]refusal{
		"unknown":                 {harness.Env{"GITHUB_PAT": "ghp_unknown"}, []string{"Bad credentials", "token"}},
		"unknown, ephemeral":      {harness.Env{"GITHUB_PAT": "ghp_unknown", "RUNNER_EPHEMERAL": "1"}, []string{"Bad credentials"}},
		"read-only, repository":   {harness.Env{"GITHUB_PAT": "ghp_reader"}, []string{"administration", "write"}},
		"read-only, organization": {harness.Env{"GITHUB_PAT": "ghp_reader", "RUNNER_URL": sim.Org.URL()}, []string{"hosted", "write"}},
		"no access":               {harness.Env{"GITHUB_PAT": "ghp_stranger"}, []string{"acme/app", "access"}},
		"no such repository":      {ephemeralPAT.With(harness.Env{"RUNNER_URL": "https://github.com/acme/ap"}), []string{"acme/ap", "access"}},
	}, func(t *testing.T, c refusal) {
		r := harness.New(t)
		r.GitHub.AddPAT("ghp_reader", sim.ReadOnly)
		r.GitHub.AddPAT("ghp_stranger", sim.NoAccess)

		exit := wantRejected(t, r, c.env, c.names...).Hides(c.env["GITHUB_PAT"])

		calls := r.GitHub.Calls(sim.REST)
		if !slices.ContainsFunc(calls, func(call sim.Call) bool { return strings.Contains(exit.Message, call.RequestID) }) {
			t.Errorf("the message has no request id: %s", exit.Message)
		}
		if calls[0].Status == http.StatusUnauthorized {
			r.WantCalls(sim.REST, 1) // repeated bad logins lock the user out
		}
	})
}

func TestAnswersThatCannotPassAreNotRetried(t *testing.T) {
	t.Parallel()
	type refusal struct {
		sim.Fault
		names string
	}
	each(t, map[string]refusal{
		"not an admin":         {sim.Status(403, "Must have admin rights to Repository."), "admin"},
		"SAML":                 {sim.Status(403, "Resource protected by organization SAML enforcement."), "SAML"},
		"IP allow list":        {sim.Status(403, "The `acme` organization has an IP allow list enabled."), "allow list"},
		"runners switched off": {sim.Fault{Status: 403}, "self-hosted"},
		"group is full":        {sim.Status(422, "Invalid Argument - Runner group 1 has reached max limit of 10000 runners."), "10000"},
		"validation":           {sim.Status(422, "Validation Failed"), "Validation Failed"},
	}, func(t *testing.T, c refusal) {
		r := harness.New(t)
		r.GitHub.Inject(sim.To(sim.GenerateJITConfig), sim.Always, c.Fault)
		wantRejected(t, r, ephemeralPAT, c.names)
		r.WantCalls(sim.To(sim.GenerateJITConfig), 1)
	})
}

func TestAnswersThatCanPassAreRetried(t *testing.T) {
	t.Parallel()
	each(t, map[string]sim.Fault{
		"500":                 sim.ServerError(),
		"502 with HTML":       {Status: 502, Body: "<html>Bad Gateway</html>"},
		"503 with no body":    {Status: 503},
		"dropped connection":  {Drop: true},
		"no answer":           {Hang: true},
		"success with HTML":   {Status: 200, Body: "<html>Sign in to the network</html>"},
		"success, empty":      {Status: 201},
		"success with null":   {Status: 201, Body: "null"},
		"success, cut off":    {Status: 201, Body: `{"token":"AB`},
		"success, other JSON": {Status: 201, Body: `{}`},
	}, func(t *testing.T, fault sim.Fault) {
		each(t, bothWays, func(t *testing.T, env harness.Env) {
			r := harness.New(t)
			r.GitHub.Inject(sim.To(sim.GenerateJITConfig, sim.RegistrationToken), 1, fault)
			r.Start(env.With(harness.Env{"RUNNER_INIT_ATTEMPT_TIMEOUT": "5s"})).AwaitReady()
			r.OnlyRunner()
		})
	})
}

func TestOutageEndsAtTheDeadlineWithItsCause(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Inject(sim.REST, sim.Always, sim.Status(http.StatusServiceUnavailable, "Down for maintenance"))
	r.Start(ephemeralPAT.With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": "8s"})).
		AwaitExit(harness.RegistrationTimeout).Names("503", "Down for maintenance")

	// Waits that start at about 1 s and grow leave room for only a few attempts.
	if calls := r.GitHub.Calls(sim.To(sim.GenerateJITConfig)); len(calls) < 2 || len(calls) > 8 {
		t.Errorf("%d attempts in 8 s, want 2 to 8", len(calls))
	}
}
