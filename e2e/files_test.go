//go:build linux

package e2e_test

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/samples"
)

// files is a runner's identity, by file name.
type files = map[string][]byte

// sampleRunner registers the runner that the recorded sample files belong to.
func sampleRunner(r *harness.Rig) { r.GitHub.AddRunner(sim.Runner{Name: "runner-1"}) }

var withoutSettings = harness.Env{"RUNNER_URL": harness.Unset}

func jitConfigEnv(config string) harness.Env {
	return withoutSettings.With(harness.Env{"ACTIONS_RUNNER_INPUT_JITCONFIG": config})
}

func TestSampleFilesVerify(t *testing.T) {
	t.Parallel()
	legacy := samples.Identity(samples.Configured)
	legacy[".runner"] = samples.File("configured-legacy.runner")
	each(t, map[string]files{
		"configure": samples.Identity(samples.Configured), "legacy flow": legacy, "JIT": samples.Identity(samples.JIT),
	}, func(t *testing.T, identity files) {
		r := harness.New(t)
		sampleRunner(r)
		r.WriteHome(identity)
		s := r.Start(withoutSettings)
		s.AwaitReady()
		if got := s.Status().Runner; got.ID != 1 || got.Name != "runner-1" {
			t.Errorf("/status names runner %d %q, want 1 runner-1", got.ID, got.Name)
		}
		r.WantCalls(sim.REST, 0)
	})
}

func TestJITConfigIsUnpackedPrivately(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	sampleRunner(r)
	identity := samples.Identity(samples.JIT)
	r.WriteHome(files{".runner": []byte("stale"), ".runner_migrated": []byte("stale")})
	r.Start(jitConfigEnv(sim.EncodeJITConfig(identity))).AwaitReady()

	if diff := cmp.Diff(identity, r.Identity()); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
	for name := range identity {
		if info, err := os.Stat(filepath.Join(r.Home, name)); err != nil || info.Mode() != 0o600 {
			t.Errorf("%s is not a file of mode 0600: %v, %v", name, info, err)
		}
	}
	r.WantProcesses(sim.Configure, 0)
}

// damages are the ways in which a crash or a full disk leaves a runner's files.
var damages = map[string]func(files){
	"empty .runner":        func(f files) { f[".runner"] = []byte{} },
	"cut-off .runner":      func(f files) { f[".runner"] = f[".runner"][:50] },
	"nameless .runner":     func(f files) { f[".runner"] = []byte("{}") },
	"missing .runner":      func(f files) { delete(f, ".runner") },
	"cut-off .credentials": func(f files) { f[".credentials"] = f[".credentials"][:50] },
	"missing .credentials": func(f files) { delete(f, ".credentials") },
	"empty key":            func(f files) { f[".credentials_rsaparams"] = []byte{} },
	"missing key":          func(f files) { delete(f, ".credentials_rsaparams") },
}

// wantUnusable expects exit 14, with no listener started and no file touched.
func wantUnusable(t *testing.T, r *harness.Rig, env harness.Env) {
	t.Helper()
	before := r.Identity()
	r.Start(env).AwaitExit(harness.RunnerConfigInvalid)
	if diff := cmp.Diff(before, r.Identity()); diff != "" {
		t.Errorf("files (-before +after):\n%s", diff)
	}
	r.WantProcesses(sim.Run, 0)
}

func TestDamagedFilesWithoutCredentialsAreUnusable(t *testing.T) {
	t.Parallel()
	each(t, damages, func(t *testing.T, damage func(files)) {
		r, identity := harness.New(t), samples.Identity(samples.Configured)
		damage(identity)
		r.WriteHome(identity)
		wantUnusable(t, r, withoutSettings)
	})
}

func TestDamagedJITConfigIsUnusable(t *testing.T) {
	t.Parallel()
	each(t, damages, func(t *testing.T, damage func(files)) {
		identity := samples.Identity(samples.JIT)
		damage(identity)
		wantUnusable(t, harness.New(t), jitConfigEnv(sim.EncodeJITConfig(identity)))
	})
}

func TestUndecodableJITConfigIsUnusable(t *testing.T) {
	t.Parallel()
	whole := sim.EncodeJITConfig(samples.Identity(samples.JIT))
	each(t, map[string]string{
		"not base64": "no*base64!", "not JSON": "bm90IEpTT04=", "no entries": "e30=", "cut off": whole[:len(whole)/2],
	}, func(t *testing.T, config string) {
		r := harness.New(t)
		r.WriteHome(samples.Identity(samples.Configured))
		wantUnusable(t, r, jitConfigEnv(config))
	})
}

func TestJITConfigMayWriteOnlyTheRunnersFiles(t *testing.T) {
	t.Parallel()
	each(t, map[string]func(home string) string{
		"in the parent":    func(string) string { return "../planted" },
		"absolute":         func(home string) string { return filepath.Join(home, "..", "planted") },
		"through a folder": func(string) string { return "bin/../../planted" },
		"in the home":      func(string) string { return ".env" },
	}, func(t *testing.T, name func(string) string) {
		r, identity := harness.New(t), samples.Identity(samples.JIT)
		identity[name(r.Home)] = []byte("planted")
		wantUnusable(t, r, jitConfigEnv(sim.EncodeJITConfig(identity)))
		for _, path := range []string{"../planted", ".env"} {
			if _, err := os.Stat(filepath.Join(r.Home, path)); err == nil {
				t.Errorf("%s was written", path)
			}
		}
	})
}

func TestDamagedFilesAreReplaced(t *testing.T) {
	t.Parallel()
	leftovers := maps.Clone(damages)
	// myoung34/docker-github-actions-runner#462
	leftovers["only .runner_migrated"] = func(f files) {
		settings := f[".runner"]
		clear(f)
		f[".runner_migrated"] = settings
	}
	each(t, leftovers, func(t *testing.T, damage func(files)) {
		r := harness.New(t)
		identity := r.GitHub.ConfiguredFiles(r.GitHub.AddRunner(sim.Runner{Name: "ci-1"}).ID)
		damage(identity)
		r.WriteHome(identity)

		s := r.Start(withPAT.With(namedCI1))
		s.AwaitReady()

		if got := s.Status().RegistrationAttempts; got != 1 {
			t.Errorf("ready at attempt %d, want the first", got)
		}
		r.OnlyRunner()
		if got := slices.Sorted(maps.Keys(r.Identity())); len(got) != 3 {
			t.Errorf("the home holds %q, want only the three new files", got)
		}
	})
}

func TestFilesAreVerifiedBeforeARelaunch(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	crash := sim.Crash()
	crash.Files = files{".credentials": nil}
	r.GitHub.Script(sim.Run, 1, sim.Behaviour{Midway: crash})
	r.WriteHome(r.GitHub.ConfiguredFiles(r.GitHub.AddRunner(sim.Runner{Name: "ci-1"}).ID))
	r.Start(withoutSettings).AwaitExit(harness.RunnerConfigInvalid).Names(".credentials")
	r.WantProcesses(sim.Run, 1)
}

func TestFilesAreNotWrittenThroughALink(t *testing.T) {
	t.Parallel()
	each(t, ephemeralWays, func(t *testing.T, register way) {
		r := harness.New(t)
		outside := r.File("outside", "precious")
		for name := range samples.Identity(samples.JIT) {
			if err := os.Symlink(outside, filepath.Join(r.Home, name)); err != nil {
				t.Fatal(err)
			}
		}
		r.Start(register(r)).AwaitReady()
		if got, _ := os.ReadFile(outside); string(got) != "precious" {
			t.Errorf("the file outside the home now holds %q", got)
		}
	})
}

func TestUnusableConfigFromGitHubLeavesNoRunner(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	body := `{"runner":{"id":1,"name":"ci-1"},"encoded_jit_config":"e30="}`
	r.GitHub.Inject(sim.To(sim.GenerateJITConfig), 1, sim.Fault{TakesEffect: true, Status: http.StatusCreated, Body: body})
	r.Start(ephemeralPAT.With(namedCI1)).AwaitReady()
	r.OnlyRunner()
	r.WantProcesses(sim.Run, 1)
}
