//go:build linux

package main_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/samples"
)

func TestMain(m *testing.M) { harness.Main(m) }

// bench is a stand-in with no supervisor about it.
type bench struct {
	*harness.Rig
	listener *harness.Supervisor
}

func newBench(t *testing.T) *bench {
	t.Helper()
	return &bench{Rig: harness.New(t)}
}

func (b *bench) start(env harness.Env, args ...string) *harness.Supervisor {
	b.listener = b.Start(env, harness.Program(filepath.Join(b.Home, "bin", "Runner.Listener")), harness.Args(args...), harness.InDir(b.Home))
	return b.listener
}

func (b *bench) configure(args ...string) {
	env := harness.Env{"ACTIONS_RUNNER_INPUT_TOKEN": b.GitHub.NewRegistrationToken(sim.Repo)}
	b.start(env, append([]string{"configure", "--unattended", "--url", sim.Repo.URL(), "--name", "runner-1"}, args...)...).Wait()
}

// listen registers runner 1 with the given flags and waits for it to listen.
func (b *bench) listen(env harness.Env, flags ...string) {
	b.configure(flags...)
	b.start(env, "run")
	b.awaitOutput("Listening for Jobs")
}

func (b *bench) awaitOutput(text string) {
	b.listener.Await(text, func() bool { return strings.Contains(b.listener.Output(), text) })
}

var variable = regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\dZ|https?://[\w.:]+|sessionId=[\w-]+|Back off [\d.]+|architecture=\w+`)

// general blanks out what differs from run to run.
func general(text string) string { return variable.ReplaceAllString(text, "*") }

func TestTranscripts(t *testing.T) {
	t.Parallel()
	signalled := func(signal syscall.Signal, inJob bool) func(*bench) {
		return func(b *bench) {
			b.listen(nil)
			if inJob {
				b.HoldJob(sim.Job{})
			}
			b.listener.Signal(signal)
		}
	}
	for name, play := range map[string]func(*bench){
		"configure-ok": func(b *bench) { b.configure() },
		"remove-ok": func(b *bench) {
			b.configure()
			b.start(nil, "remove", "--token", b.GitHub.NewRegistrationToken(sim.Repo))
		},
		"run-idle":    func(b *bench) { b.listen(nil) },
		"int-idle":    signalled(syscall.SIGINT, false),
		"int-in-job":  signalled(syscall.SIGINT, true),
		"term-idle":   signalled(syscall.SIGTERM, false),
		"term-in-job": signalled(syscall.SIGTERM, true),
		"one-job": func(b *bench) {
			b.listen(nil)
			b.GitHub.Queue(sim.Job{})
			b.GitHub.Queue(sim.Job{Name: "test", Steps: []sim.Step{sim.Fail()}})
			b.GitHub.Cancel(b.HoldJob(sim.Job{Name: "deploy"}))
			b.awaitOutput("Canceled")
		},
		"ephemeral-finish": func(b *bench) {
			b.listen(nil, "--ephemeral")
			b.GitHub.Queue(sim.Job{})
		},
		"deleted-before-start": func(b *bench) {
			b.configure()
			b.GitHub.DropRunner(1)
			b.start(nil, "run")
		},
		"deleted-while-listening": func(b *bench) {
			b.listen(nil)
			b.GitHub.DropRunner(1)
		},
		"deleted-in-job": func(b *bench) {
			b.listen(nil)
			b.HoldJob(sim.Job{})
			b.GitHub.DropRunner(1)
		},
		"session-conflict": func(b *bench) {
			b.listen(nil)
			b.start(nil, "run")
		},
		"outage-at-start": func(b *bench) {
			b.GitHub.Inject(sim.To(sim.CreateSession), 1, sim.ServerError())
			b.listen(nil)
		},
		"outage-and-recovery": func(b *bench) {
			lift := b.GitHub.Inject(sim.To(sim.Poll), sim.Always, sim.Status(503, "injected fault"))
			b.listen(nil, "--ephemeral")
			b.listener.AwaitLog("connect error")
			lift()
			b.GitHub.Queue(sim.Job{})
		},
		"self-update": func(b *bench) {
			b.listen(nil)
			b.GitHub.RequestUpdate(sim.Update{Version: "2.999.0"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, want := newBench(t), samples.ReadTranscript(name+".txt")
			play(b)
			if code, exited := want.ExitCode(); exited {
				if got := b.listener.Wait().Code; got != code {
					t.Errorf("exit code %d, want %d", got, code)
				}
			}
			for stream, got := range map[samples.Stream]string{samples.Stdout: b.listener.Output(), samples.Stderr: b.listener.Log()} {
				text := strings.Join(append(want.Lines(stream), ""), "\n")
				if diff := cmp.Diff(general(text), general(got)); diff != "" {
					t.Errorf("std%s (-real +stand-in):\n%s", stream, diff)
				}
			}
		})
	}
}
