//go:build linux

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// configureByWrapper leaves what a script's own config.sh does.
func configureByWrapper(r *harness.Rig, ephemeral bool) sim.Runner {
	runner := r.GitHub.AddRunner(sim.Runner{Name: "wrapped", Ephemeral: ephemeral})
	r.WriteHome(r.GitHub.ConfiguredFiles(runner.ID))
	return runner
}

func TestWrappersRegistrationIsTheOneToRun(t *testing.T) {
	t.Parallel()
	each(t, map[string]harness.Env{
		"a PAT and no URL":     withPAT.With(harness.Env{"RUNNER_URL": harness.Unset}),
		"a PAT and the URL":    withPAT,
		"ephemeral settings":   ephemeralPAT,
		"a registration token": {"RUNNER_TOKEN": "AEXPIREDEXPIREDEXPIREDEXPIRED"},
	}, func(t *testing.T, env harness.Env) {
		r := harness.New(t)
		runner := configureByWrapper(r, true)
		s := r.Start(env)

		if job := serveJob(r); job.RunnerID != runner.ID {
			t.Errorf("runner %d ran the job, want the wrapper's %d", job.RunnerID, runner.ID)
		}
		s.AwaitExit(harness.JobCompleted)
		r.WantCalls(sim.REST, 0)
		r.WantNoRunners()
	})
}

func TestOldRegistrationIsNotAWrappers(t *testing.T) {
	t.Parallel()
	r, yesterday := harness.New(t), time.Now().AddDate(0, 0, -1)
	old := configureByWrapper(r, false)
	if err := os.Chtimes(filepath.Join(r.Home, ".runner"), yesterday, yesterday); err != nil {
		t.Fatal(err)
	}
	r.Start(withPAT).AwaitReady()
	if r.OnlyRunner().ID == old.ID {
		t.Error("the old registration is in use, though the settings name another runner")
	}
}

func TestOwnEphemeralRegistrationIsNotAWrappers(t *testing.T) {
	t.Parallel()
	r, env := harness.New(t), ephemeralPAT.With(harness.Env{"RUNNER_INIT_DEREGISTER": "false"})
	registerOnce(r, env)
	r.Start(env).AwaitReady()
	wantRegistrations(t, r, 2)
}

// myoung34/docker-github-actions-runner#235: each start has a new random name.
func TestFilesServeWhenTheTokenHasExpired(t *testing.T) {
	t.Parallel()
	each(t, map[string]string{"persistent": harness.Unset, "ephemeral": "true"}, func(t *testing.T, ephemeral string) {
		r := harness.New(t)
		token := r.GitHub.NewRegistrationToken(sim.Repo)
		env := viaMyoung34(r).With(harness.Env{"ACCESS_TOKEN": harness.Unset, "RUNNER_TOKEN": token, "EPHEMERAL": ephemeral})
		first := r.Start(env)
		first.AwaitReady()
		r.GitHub.Revoke(token)
		first.Stop()

		if exit := r.Run(env, "check"); exit.Code != 0 {
			t.Errorf("check gave exit %d, want 0:\n%s", exit.Code, exit.Stdout)
		}
		s := r.Start(env)
		serveJob(r)

		wantWarning(t, s, "the registration in the home is used", "404")
		wantRegistrations(t, r, 1)
	})
}

func TestMyoung34ReplacesADeadHolderThatCountsAsBusy(t *testing.T) {
	t.Parallel()
	each(t, map[string]string{"persistent": harness.Unset, "ephemeral": "true"}, func(t *testing.T, ephemeral string) {
		r := harness.New(t)
		r.GitHub.AddRunner(sim.Runner{Name: "ci-1", Busy: true})
		r.Start(viaMyoung34(r).With(harness.Env{"RUNNER_NAME": "ci-1", "EPHEMERAL": ephemeral})).AwaitReady()
		if got := r.OnlyRunner(); got.Replaced != 1 {
			t.Errorf("the runner is %+v, want the holder replaced once", got)
		}
	})
}

func TestJITConfigMayHoldAnotherPlainFile(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	entries := r.GitHub.ConfiguredFiles(r.GitHub.AddRunner(sim.Runner{Name: "supplied", Ephemeral: true}).ID)
	entries[".options"] = []byte("{}")

	r.Start(jitConfigEnv(sim.EncodeJITConfig(entries))).AwaitReady()

	if got, err := os.ReadFile(filepath.Join(r.Home, ".options")); string(got) != "{}" {
		t.Errorf("the extra file holds %q (%v), want the config's content", got, err)
	}
}

func TestCutOffMigratedFileIsDropped(t *testing.T) {
	t.Parallel()
	each(t, map[string]string{"credentials": ".credentials", "settings": ".runner"}, func(t *testing.T, name string) {
		r := harness.New(t)
		env := viaFiles(r)
		r.WriteHome(files{name + "_migrated": r.Identity()[name][:20]})

		r.Start(env).AwaitReady()

		wantIdentityKept(t, r, true)
		r.WantProcesses(sim.Run, 1)
	})
}

// actions/runner#961
func TestProxyInTheRunnersEnvFile(t *testing.T) {
	t.Parallel()
	each(t, map[string]func(*harness.Rig, string){
		"in the image": func(r *harness.Rig, lines string) { r.WriteHome(files{".env": []byte(lines)}) },
		"from Windows": func(r *harness.Rig, lines string) {
			r.WriteHome(files{".env": []byte("\ufeff" + strings.ReplaceAll(lines, "\n", "\r\n"))})
		},
		"from a hook": func(r *harness.Rig, lines string) {
			hook := r.File("hooks/pre-start.d/proxy", "#!/bin/sh\nprintf '"+lines+"' >"+r.Home+"/.env\n")
			_ = os.Chmod(hook, 0o755) // Otherwise the start fails, and the test with it.
		},
	}, func(t *testing.T, write func(*harness.Rig, string)) {
		r := harness.New(t)
		write(r, "http_proxy="+r.GitHub.ProxyURL()+"\nLANG=C\n")
		// 0.0.0.0 reaches the simulator on this host, yet is not exempt from proxies as 127.0.0.1 is.
		api := strings.Replace(r.GitHub.APIURL(), "127.0.0.1", "0.0.0.0", 1)

		r.Start(ephemeralPAT.With(harness.Env{"RUNNER_API_URL": api, "http_proxy": harness.Unset})).AwaitReady()

		if !r.OnlyRunner().CreatedBy.Proxied {
			t.Error("the call did not go through the listener's proxy")
		}
	})
}

func TestProxyWithoutAScheme(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	bare := strings.Replace(r.GitHub.ProxyURL(), "http://127.0.0.1", "localhost", 1)
	r.Start(withPAT.With(harness.Env{"https_proxy": bare})).AwaitReady()
	for _, p := range r.GitHub.Processes(sim.Configure, sim.Run) {
		if got := p.Env["https_proxy"]; got != "http://"+bare {
			t.Errorf("%s has https_proxy=%q, want it with the scheme that .NET needs", p.Command, got)
		}
	}

	// The file is the user's, and the listener lays it over whatever we set.
	for _, value := range []string{bare, `"http://` + bare + `"`} {
		r = harness.New(t)
		r.WriteHome(files{".env": []byte("https_proxy=" + value)})
		wantInvalid(r, withPAT, ".env", "http://HOST:PORT")
	}
}
