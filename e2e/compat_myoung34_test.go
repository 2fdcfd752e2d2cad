//go:build linux

package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// viaMyoung34 is that image's usual settings, with the work folder moved from /_work. They allow root unasked.
var viaMyoung34 way = func(r *harness.Rig) harness.Env {
	return harness.Env{
		"RUNNER_URL": harness.Unset, "RUNNER_ALLOW_RUNASROOT": harness.Unset,
		"REPO_URL": sim.Repo.URL(), "ACCESS_TOKEN": sim.PAT, "RUNNER_WORKDIR": filepath.Join(r.Home, "work", "app"),
	}
}

var viaMyoung34App way = func(r *harness.Rig) harness.Env {
	app := sim.NewApp()
	r.GitHub.AddApp(app)
	return viaMyoung34(r).With(harness.Env{
		"ACCESS_TOKEN": harness.Unset, "APP_ID": fmt.Sprint(app.ID), "APP_PRIVATE_KEY": strings.ReplaceAll(app.PEM(), "\n", `\n`),
	})
}

func TestMyoung34ComposeFileServesJobs(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaMyoung34.with(harness.Env{"LABELS": "linux,docker"}))
	r.AwaitJob(r.GitHub.Queue(sim.Job{Labels: []string{"self-hosted", "linux", "docker"}}), sim.Succeeded)
	serveJob(r, sim.WriteFile("built", ""))
	s.Stop()

	if !exists(filepath.Join(r.Home, "work/app/app/app/built")) {
		t.Error("the job did not run in RUNNER_WORKDIR")
	}
	wantNoWarning(t, s)
	r.WantNoRunners()
}

func TestKEDAJobCompletes(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	r := c.rig
	r.Install(c.path("/actions-runner"), sim.Version)
	r.GitHub.RequestUpdate(sim.Update{Version: nextVersion})
	s := c.start(viaMyoung34(r).With(harness.Env{
		"RUNNER_HOME": harness.Unset, "RUNNER_WORKDIR": harness.Unset,
		"RUNNER_SCOPE": "repo", "LABELS": "gpu", "EPHEMERAL": "true", "DISABLE_RUNNER_UPDATE": "true",
	}))
	r.AwaitJob(r.GitHub.Queue(sim.Job{Labels: []string{"gpu"}}), sim.Succeeded)
	s.AwaitExit(harness.JobCompleted)

	if runner := r.GitHub.Runner(1); runner.WorkFolder != "/_work/"+runner.Name {
		t.Errorf("%s worked in %s, want a folder of its name in /_work", runner.Name, runner.WorkFolder)
	}
	r.WantProcesses(sim.UpdateScript, 0)
}

func TestMyoung34SettingsShapeTheRunner(t *testing.T) {
	t.Parallel()
	host, err := os.Hostname()
	mustDo(t, err)
	type setting struct {
		env   harness.Env
		holds func(sim.Runner) bool
	}
	in := func(scope sim.Scope) func(sim.Runner) bool {
		return func(r sim.Runner) bool { return r.Scope == scope }
	}
	named := func(pattern string) func(sim.Runner) bool {
		return func(r sim.Runner) bool { return regexp.MustCompile(pattern).MatchString(r.Name) }
	}
	labelled := func(labels ...string) func(sim.Runner) bool {
		return func(r sim.Runner) bool { return slices.Equal(r.Labels[3:], labels) }
	}
	allTargets := harness.Env{"ORG_NAME": "acme", "ENTERPRISE_NAME": "acme-corp"}
	each(t, map[string]setting{
		"default scope":     {allTargets, in(sim.Repo)},
		"unknown scope":     {allTargets.With(harness.Env{"RUNNER_SCOPE": "project"}), in(sim.Repo)},
		"organization":      {allTargets.With(harness.Env{"RUNNER_SCOPE": "Organization"}), in(sim.Org)},
		"old organization":  {allTargets.With(harness.Env{"ORG_RUNNER": "true"}), in(sim.Org)},
		"enterprise":        {allTargets.With(harness.Env{"RUNNER_SCOPE": "ENT"}), in(sim.Enterprise)},
		"default name":      {nil, named(`^github-runner-\w{13}$`)},
		"name prefix":       {harness.Env{"RUNNER_NAME_PREFIX": "gpu"}, named(`^gpu-\w{13}$`)},
		"no random suffix":  {harness.Env{"RUNNER_NAME_PREFIX": "gpu", "RANDOM_RUNNER_SUFFIX": "false"}, named("^gpu-" + regexp.QuoteMeta(host[:min(len(host), 40)]))},
		"given name":        {harness.Env{"RUNNER_NAME_PREFIX": "gpu", "RUNNER_NAME": "ci-1"}, named(`^ci-1$`)},
		"default label":     {nil, labelled("default")},
		"native labels win": {harness.Env{"RUNNER_LABELS": "a", "LABELS": "b"}, labelled("a")},
		"no default labels": {harness.Env{"NO_DEFAULT_LABELS": "1", "LABELS": "b"}, func(r sim.Runner) bool { return slices.Equal(r.Labels, []string{"b"}) }},
		"no update":         {harness.Env{"DISABLE_AUTO_UPDATE": "anything"}, func(r sim.Runner) bool { return r.DisableUpdate }},
		"native name wins":  {harness.Env{"EPHEMERAL": "true", "RUNNER_EPHEMERAL": "false"}, func(r sim.Runner) bool { return !r.Ephemeral }},
		"PAT beats a token": {harness.Env{"RUNNER_TOKEN": "AEXPIRED"}, in(sim.Repo)},
		"native PAT wins":   {harness.Env{"GITHUB_PAT": sim.PAT, "ACCESS_TOKEN": "ghp_revoked"}, in(sim.Repo)},
		"the image's group": {harness.Env{"RUNNER_GROUP": "Default", "EPHEMERAL": "1"}, func(r sim.Runner) bool { return r.GroupID == 1 }},
	}, func(t *testing.T, c setting) {
		r, _ := startIdle(t, viaMyoung34.with(c.env))
		if runner := r.OnlyRunner(); !c.holds(runner) {
			t.Errorf("%v gave the runner %+v", c.env, runner)
		}
	})
}

func TestMyoung34FalseMeansOnAndDrawsAWarning(t *testing.T) {
	t.Parallel()
	switches := harness.Env{"EPHEMERAL": "false", "DISABLE_AUTO_UPDATE": "false", "NO_DEFAULT_LABELS": "false"}
	r, s := startIdle(t, viaMyoung34.with(switches))
	for name := range switches {
		wantWarning(t, s, name)
	}
	if runner := r.OnlyRunner(); !runner.Ephemeral || slices.Contains(runner.Labels, "self-hosted") {
		t.Errorf("the runner is %+v, want it ephemeral and without default labels", runner)
	}
}

func TestMyoung34WorkFolderRoot(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	c.start(viaMyoung34(c.rig).With(harness.Env{"RUNNER_WORKDIR": harness.Unset, "RUNNER_WORKDIR_ROOT": "/srv", "RUNNER_NAME": "ci-1"})).AwaitReady()
	if got := c.rig.OnlyRunner().WorkFolder; got != "/srv/ci-1" {
		t.Errorf("the work folder is %s, want /srv/ci-1", got)
	}
}

func TestMyoung34APIAddress(t *testing.T) {
	t.Parallel()
	type server struct {
		env  harness.Env
		want string
	}
	each(t, map[string]server{
		"github.com":     {nil, "api.github.com/repos/acme/app/"},
		"host":           {harness.Env{"GITHUB_HOST": "https://ghes.example.com"}, "ghes.example.com/api/v3/repos/acme/app/"},
		"host of an org": {harness.Env{"GITHUB_HOST": "ghes.example.com", "RUNNER_SCOPE": "org", "ORG_NAME": "acme"}, "ghes.example.com/api/v3/orgs/acme/"},
		"API host":       {harness.Env{"GITHUB_HOST": "ghes.example.com", "GITHUB_API_HOST": "api.example.com"}, "api.example.com/api/v3/repos/acme/app/"},
		"no API path":    {harness.Env{"GITHUB_HOST": "ghes.example.com", "GITHUB_API_PATH": "/"}, "ghes.example.com/repos/acme/app/"},
	}, func(t *testing.T, c server) {
		r := harness.New(t)
		r.Start(viaMyoung34(r).With(trustCA(r)).With(c.env).With(harness.Env{"RUNNER_API_URL": harness.Unset}))
		if call := r.AwaitCalls(sim.REST, 1)[0]; !strings.HasPrefix(call.Host+call.Path, c.want) {
			t.Errorf("the first call went to %s%s, want %s", call.Host, call.Path, c.want)
		}
	})
}

func TestMyoung34AppLoginSteersTheLookUp(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.Start(viaMyoung34App(r).With(harness.Env{"APP_LOGIN": "elsewhere"}))
	wantParts(t, r.AwaitCalls(sim.REST, 1)[0].Path, "/elsewhere/")
}

// With a one-hour token, the saved registration is the only way to restart.
func TestMyoung34SavedRegistrationOutlivesItsContainer(t *testing.T) {
	t.Parallel()
	each(t, map[string]string{"given name": "ci-1", "random name": harness.Unset}, func(t *testing.T, name string) {
		first := harness.New(t)
		env := viaToken(first).With(harness.Env{
			"ACCESS_TOKEN": harness.Unset, "RUNNER_NAME": name,
			"CONFIGURED_ACTIONS_RUNNER_FILES_DIR": first.Dir("saved"), "DISABLE_AUTOMATIC_DEREGISTRATION": "yes please",
		}).With(harness.Env{"RUNNER_WORKDIR": first.Dir("work")})
		for _, r := range []*harness.Rig{first, first.Sibling()} {
			s := r.Start(viaMyoung34(r).With(env))
			serveJob(r)
			s.Stop()
			r.GitHub.Revoke(env["RUNNER_TOKEN"])
		}
		first.OnlyRunner()
		first.WantProcesses(sim.Configure, 1)
	})
}

func TestMyoung34HidesSettingsOnRequest(t *testing.T) {
	t.Parallel()
	register := viaMyoung34App.with(harness.Env{"LABELS": "gpu"})
	r, _ := startIdle(t, register)
	wantListenerEnv(t, r, harness.Env{"APP_ID": harness.Unset, "REPO_URL": sim.Repo.URL(), "LABELS": "gpu"})

	r, _ = startIdle(t, register.with(harness.Env{"UNSET_CONFIG_VARS": "true"}))
	wantListenerEnv(t, r, harness.Env{"APP_ID": harness.Unset, "REPO_URL": harness.Unset, "LABELS": harness.Unset})
}

func TestMyoung34DropsRootOnRequest(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	addRunnerUser(c)
	c.start(viaMyoung34(c.rig).With(harness.Env{"RUN_AS_ROOT": "false", "RUNNER_WORKDIR": harness.Unset}))
	if job := serveJob(c.rig, sim.Shell("id -u")); job.Output != "1001\n" {
		t.Errorf("the job ran as uid %s", job.Output)
	}
}

func TestMyoung34WarnsOfWhatItIgnores(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	ignored := harness.Env{"RUN_AS_ROOT": "true", "DEBUG_OUTPUT": "true"}
	s := r.Start(viaMyoung34(r).With(ignored), unprivileged(r)...)
	s.AwaitReady()
	for name := range ignored {
		wantWarning(t, s, name)
	}
}

func TestMyoung34DebugOnlyRegistersNothing(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	exit := r.Start(viaMyoung34(r).With(harness.Env{"DEBUG_ONLY": "true"})).Wait().Hides(sim.PAT)
	if exit.Code != 0 {
		t.Errorf("exit %d, want 0", exit.Code)
	}
	wantParts(t, exit.Stdout+exit.Stderr, "acme/app")
	wantRegistrations(t, r, 0)
}
