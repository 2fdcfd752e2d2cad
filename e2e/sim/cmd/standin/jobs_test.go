//go:build linux

package main_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/proctree"
)

// A test of the supervisor that finds no secret is worth something only if the search would have found one.
func TestSearchFindsWhatTheListenerWasGiven(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.WriteHome(map[string][]byte{".env": []byte("FROM_FILE=\"quoted\"\nDROPPED=\n")})
	b.listen(harness.Env{"ACTIONS_RUNNER_INPUT_TOKEN": "planted", "DROPPED": "1"})
	secret := b.File("secrets/pat", "planted")

	found := b.AwaitJob(b.GitHub.Queue(sim.Steps(sim.Search(filepath.Dir(secret)))), sim.Succeeded).Findings

	for _, path := range []string{secret, fmt.Sprintf("/proc/%d/environ", b.listener.PID())} {
		if !strings.Contains(string(found.Files[path]), "planted") {
			t.Errorf("the job did not find the secret in %s", path)
		}
	}
	for entry, want := range map[string]bool{`FROM_FILE="quoted"`: true, "DROPPED=1": false, "ACTIONS_RUNNER_INPUT_TOKEN=planted": false} {
		if got := slices.Contains(found.Env, entry); got != want {
			t.Errorf("the job's environment has %s: %t, want %t", entry, got, want)
		}
	}
}

func TestOrphansStayZombiesUnderAnInitThatDoesNotReap(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.configure()
	listener := b.Start(nil, harness.Program(filepath.Join(b.Home, "bin", "Runner.Listener")), harness.AsPID1())
	b.HoldJob(sim.Steps(sim.Orphans(100)))
	if got := listener.Zombies(); got != 100 {
		t.Errorf("%d zombies, want 100", got)
	}
}

func TestWorkerAndDaemonOutliveAKilledListener(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.listen(nil)
	job := b.HoldJob(sim.Steps(sim.Daemon()))
	worker := proctree.Read()[b.AwaitProcess(sim.Worker, 1).PID]
	if want := (proctree.Process{Name: "Runner.Worker", Parent: b.listener.PID()}); worker != want {
		t.Errorf("the worker is %+v, want %+v", worker, want)
	}

	b.listener.Signal(syscall.SIGKILL)

	b.AwaitJob(job, sim.Lost)
	for _, process := range b.GitHub.Processes(sim.Worker, sim.JobDaemon) {
		if !process.Ended.IsZero() {
			t.Errorf("the %s ended with its listener", process.Command)
		}
	}
}

func TestFailingStartHookSkipsTheSteps(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.listen(harness.Env{"ACTIONS_RUNNER_HOOK_JOB_STARTED": b.File("hook.sh", "exit 1")})
	if job := b.AwaitJob(b.GitHub.Queue(sim.Steps(sim.Shell("echo ran"))), sim.Failed); job.Output != "" {
		t.Errorf("a step printed %q", job.Output)
	}
}

func TestVanishedJobUsesUpAnEphemeralRunner(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.listen(harness.Env{"ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT": "1"}, "--ephemeral")
	b.GitHub.Queue(sim.Job{Mishap: sim.Vanishes})
	next := b.GitHub.Queue(sim.Job{})

	b.awaitOutput("INFO Runner] Skipping message Job. Job message not found")
	b.Await("more polls", func() bool { return b.GitHub.Runner(1).Polls >= 3 })
	b.AwaitJob(next, sim.Queued)
}

func TestJobsKeepTheirGap(t *testing.T) {
	t.Parallel()
	const gap = 300 * time.Millisecond
	b := &bench{Rig: harness.NewWith(t, sim.Options{Timing: sim.Timing{JobGap: gap}})}
	first, second := b.GitHub.Queue(sim.Job{}), b.GitHub.Queue(sim.Job{})
	b.listen(nil)
	if got := b.AwaitJob(second, sim.Succeeded).Started.Sub(b.GitHub.Job(first).Ended); got < gap {
		t.Errorf("the second job began %v after the first, want at least %v", got, gap)
	}
}
