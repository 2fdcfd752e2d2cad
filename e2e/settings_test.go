//go:build linux

package e2e_test

import (
	"encoding/json"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// wantInvalid expects exit 10 that names each variable, before any call to GitHub.
func wantInvalid(r *harness.Rig, env harness.Env, names ...string) harness.Exit {
	exit := r.Start(env).AwaitExit(harness.InvalidConfig).Names(names...)
	r.WantCalls(sim.Everything, 0)
	return exit
}

func TestEveryWrongSettingIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	wrong := harness.Env{
		"RUNNER_URL":                   "https://github.com/",
		"RUNNER_NAME":                  strings.Repeat("n", 65),
		"RUNNER_EPHEMERAL":             "ture",
		"RUNNER_INIT_REGISTER_TIMEOUT": "soon",
		"RUNNER_INIT_MAX_RESTARTS":     "-1",
		"RUNNER_INIT_LOG_FORMAT":       "xml",
		"RUNNER_INIT_MIN_FREE_DISK":    "plenty",
		"RUNNER_TOKEN":                 "ghp_misplaced",
	}
	wantInvalid(harness.New(t), wrong, slices.Collect(maps.Keys(wrong))...).Hides("ghp_misplaced")
}

func TestWrongSettingIsNamed(t *testing.T) {
	t.Parallel()
	type mistake struct {
		env   harness.Env
		names string
	}
	pat := func(name, value string) mistake { return mistake{withPAT.With(harness.Env{name: value}), name} }
	key := sim.NewApp().PEM()
	each(t, map[string]mistake{
		"nothing set":          {withoutSettings, "RUNNER_URL GITHUB_PAT"},
		"no credentials":       {nil, "GITHUB_PAT RUNNER_TOKEN"},
		"no URL":               pat("RUNNER_URL", ""),
		"URL of a file":        pat("RUNNER_URL", "ftp://github.com/acme/app"),
		"unexpanded URL":       pat("RUNNER_URL", "https://github.com/$(REPO)"),
		"unexpanded name":      pat("RUNNER_NAME", "$(POD_NAME)"),
		"unexpanded PAT":       pat("GITHUB_PAT", "$(SECRET_PAT)"),
		"API URL":              pat("RUNNER_API_URL", "http://"),
		"way of registration":  pat("RUNNER_INIT_REGISTRATION", "fast"),
		"negative duration":    pat("RUNNER_INIT_ATTEMPT_TIMEOUT", "-5s"),
		"log level":            pat("RUNNER_INIT_LOG_LEVEL", "loud"),
		"missing CA file":      pat("RUNNER_INIT_CA_FILE", "/nonexistent/ca.pem"),
		"no label at all":      {ephemeralPAT.With(harness.Env{"RUNNER_NO_DEFAULT_LABELS": "true"}), "RUNNER_LABELS"},
		"line feed in the PAT": {harness.Env{"GITHUB_PAT": "ghp_hidden\nhidden"}, "GITHUB_PAT"}, // actions/actions-runner-controller#181
		"PAT as token":         {harness.Env{"RUNNER_TOKEN": "github_pat_hidden"}, "RUNNER_TOKEN GITHUB_PAT"},
		"PAT as its file name": {harness.Env{"GITHUB_PAT_FILE": "ghp_hidden"}, "GITHUB_PAT_FILE"},
		"both forms":           {harness.Env{"GITHUB_PAT": "ghp_hidden", "GITHUB_PAT_FILE": "/dev/null"}, "GITHUB_PAT_FILE"},
		"missing secret file":  {harness.Env{"GITHUB_PAT_FILE": "/nonexistent/pat"}, "GITHUB_PAT_FILE"},
		"App without a key":    {harness.Env{"GITHUB_APP_ID": "12"}, "GITHUB_APP_PRIVATE_KEY"},
		"key without an App":   {harness.Env{"GITHUB_APP_PRIVATE_KEY": key}, "GITHUB_APP_ID"},
		"half a key":           {harness.Env{"GITHUB_APP_ID": "12", "GITHUB_APP_PRIVATE_KEY": key[:len(key)/2]}, "GITHUB_APP_PRIVATE_KEY"}, // kedacore/keda#6083
		"installation id": {
			harness.Env{"GITHUB_APP_ID": "12", "GITHUB_APP_PRIVATE_KEY": key, "GITHUB_APP_INSTALLATION_ID": "acme"},
			"GITHUB_APP_INSTALLATION_ID",
		},
	}, func(t *testing.T, c mistake) {
		wantInvalid(harness.New(t), c.env, strings.Fields(c.names)...).Hides("_hidden", strings.Split(key, "\n")[2])
	})
}

func TestUnknownSettingOnlyWarns(t *testing.T) {
	t.Parallel()
	s := harness.New(t).Start(ephemeralPAT.With(harness.Env{
		"RUNNER_INIT_GRACE_PERIDO": "60s",
		"RUNNER_INIT_PORT":         "tcp://10.0.0.1:9477", // a Kubernetes service link
	}))
	s.AwaitLog("WARN", "RUNNER_INIT_GRACE_PERIDO", "RUNNER_INIT_GRACE_PERIOD")
	s.AwaitReady()
}

func TestEmptyValuesMeanUnset(t *testing.T) {
	t.Parallel()
	r, env := harness.New(t), harness.Env{}
	for name := range strings.FieldsSeq(`ACTIONS_RUNNER_INPUT_JITCONFIG GITHUB_APP_ID GITHUB_APP_PRIVATE_KEY GITHUB_PAT_FILE
		RUNNER_TOKEN RUNNER_NAME RUNNER_LABELS RUNNER_GROUP RUNNER_EPHEMERAL RUNNER_WORKDIR RUNNER_INIT_GRACE_PERIOD`) {
		env[name] = ""
	}
	r.Start(withPAT.With(env)).AwaitReady()

	host, _ := os.Hostname()
	if got := r.OnlyRunner(); got.Name != host || got.Ephemeral || got.WorkFolder != "_work" || got.GroupID != 1 {
		t.Errorf("the runner does not have the defaults: %+v", got)
	}
}

func TestJSONLogAnnouncesReadiness(t *testing.T) {
	t.Parallel()
	s := harness.New(t).Start(ephemeralPAT.With(harness.Env{"RUNNER_INIT_LOG_FORMAT": "json", "RUNNER_NAME": "ci-1", "RUNNER_LABELS": "gpu"}))
	s.AwaitLog(`"status":"ready"`, "ci-1", "gpu")
	for line := range strings.Lines(s.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("not JSON: %s", line)
		}
	}
}
