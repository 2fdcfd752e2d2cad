//go:build linux

package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// Patience bounds every wait. It is long because tests share busy cores.
const Patience = 60 * time.Second

// Rig is one simulated GitHub and one runner's home.
type Rig struct {
	GitHub *sim.GitHub
	Home   string

	tb  testing.TB
	dir string
}

// New returns a rig with a healthy GitHub and a home that holds an unregistered runner.
func New(tb testing.TB) *Rig {
	tb.Helper()
	return NewWith(tb, sim.Options{})
}

// NewWith is [New] with a GitHub of the caller's choice.
func NewWith(tb testing.TB, options sim.Options) *Rig {
	tb.Helper()
	github, err := sim.Start(options)
	must(tb, err)
	tb.Cleanup(func() {
		if tb.Failed() {
			tb.Log(describeCalls(github.Calls(sim.Everything)))
		}
		github.Close()
	})
	return newRig(tb, github)
}

// Sibling returns a rig with the same GitHub and a home of its own.
func (r *Rig) Sibling() *Rig {
	r.tb.Helper()
	return newRig(r.tb, r.GitHub)
}

func newRig(tb testing.TB, github *sim.GitHub) *Rig {
	tb.Helper()
	dir, err := openTempDir(scratch)
	must(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(dir) })
	r := &Rig{GitHub: github, Home: filepath.Join(dir, "home"), tb: tb, dir: dir}
	r.Install(r.Home, sim.Version)
	return r
}

// Install lays out a runner of the given version in dir.
func (r *Rig) Install(dir, version string) {
	r.tb.Helper()
	must(r.tb, StandIn(r.tb).Install(dir, version, r.GitHub.ControlURL()))
}

// Dir makes an empty folder beside the home and returns its path.
func (r *Rig) Dir(name string) string {
	r.tb.Helper()
	path := filepath.Join(r.dir, name)
	must(r.tb, os.MkdirAll(path, 0o755))
	return path
}

// File writes a file beside the home and returns its path. Like a kubelet that
// rotates a Secret, it replaces an existing file in one step.
func (r *Rig) File(name, content string) string {
	r.tb.Helper()
	path := filepath.Join(r.dir, name)
	must(r.tb, wire.WriteFiles(r.dir, map[string][]byte{name + ".new": []byte(content)}, 0o600))
	must(r.tb, os.Rename(path+".new", path))
	return path
}

// WriteHome writes files into the home.
func (r *Rig) WriteHome(files map[string][]byte) {
	r.tb.Helper()
	must(r.tb, wire.WriteFiles(r.Home, files, 0o644))
}

// Identity returns those of the runner's five identity files that are in the home.
func (r *Rig) Identity() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range []string{".runner", ".runner_migrated", ".credentials", ".credentials_migrated", ".credentials_rsaparams"} {
		if content, err := os.ReadFile(filepath.Join(r.Home, name)); err == nil {
			files[name] = content
		}
	}
	return files
}

// Await waits for a condition on the simulator's records.
func (r *Rig) Await(what string, done func() bool) {
	r.tb.Helper()
	ctx, cancel := context.WithTimeout(r.tb.Context(), Patience)
	defer cancel()
	if r.GitHub.Wait(ctx, done) != nil {
		r.tb.Fatalf("waited %v for %s", Patience, what)
	}
}

// Eventually waits for a condition that nothing announces, such as one on files or processes.
func (r *Rig) Eventually(what string, done func() bool) {
	r.tb.Helper()
	if !eventually(Patience, done) {
		r.tb.Fatalf("waited %v for %s", Patience, what)
	}
}

func eventually(limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// AwaitCalls waits for at least n matching calls and returns them.
func (r *Rig) AwaitCalls(match sim.Matcher, n int) []sim.Call {
	r.tb.Helper()
	r.Await(fmt.Sprint(n, " matching calls"), func() bool { return len(r.GitHub.Calls(match)) >= n })
	return r.GitHub.Calls(match)
}

// AwaitProcess waits for the nth process of a command, counted from 1.
func (r *Rig) AwaitProcess(command sim.Command, n int) sim.Process {
	r.tb.Helper()
	r.Await(fmt.Sprintf("%s process %d", command, n), func() bool { return len(r.GitHub.Processes(command)) >= n })
	return r.GitHub.Processes(command)[n-1]
}

// AwaitJob waits for a job to be in a state.
func (r *Rig) AwaitJob(id sim.JobID, state sim.JobState) sim.JobRecord {
	r.tb.Helper()
	r.Await(fmt.Sprintf("job %d to be %s", id, state), func() bool {
		job := r.GitHub.Job(id)
		return job.State == state || !job.Ended.IsZero()
	})
	job := r.GitHub.Job(id)
	if job.State != state {
		r.tb.Fatalf("job %d is %s, want %s", id, job.State, state)
	}
	return job
}

// HoldJob queues a job, and returns when its worker has done its steps and waits for [sim.GitHub.Release].
func (r *Rig) HoldJob(job sim.Job) sim.JobID {
	r.tb.Helper()
	job.Steps = append(job.Steps, sim.Hold())
	id := r.GitHub.Queue(job)
	r.Await("the job to reach its last step", func() bool { return r.GitHub.Job(id).Holding })
	return id
}

// OnlyRunner returns the registered runner, and fails unless there is exactly one.
func (r *Rig) OnlyRunner() sim.Runner {
	r.tb.Helper()
	runners := r.GitHub.Runners()
	if len(runners) != 1 {
		r.tb.Fatalf("%d runners are registered, want 1: %+v", len(runners), runners)
	}
	return runners[0]
}

// WantNoRunners fails if any runner is still registered.
func (r *Rig) WantNoRunners() {
	r.tb.Helper()
	if runners := r.GitHub.Runners(); len(runners) > 0 {
		r.tb.Errorf("runners are left registered: %+v", runners)
	}
}

// WantProcesses fails unless exactly n processes of a command have been started.
func (r *Rig) WantProcesses(command sim.Command, n int) {
	r.tb.Helper()
	if got := len(r.GitHub.Processes(command)); got != n {
		r.tb.Errorf("%q was started %d times, want %d", command, got, n)
	}
}

// WantCalls fails unless exactly n calls match.
func (r *Rig) WantCalls(match sim.Matcher, n int) {
	r.tb.Helper()
	if calls := r.GitHub.Calls(match); len(calls) != n {
		r.tb.Errorf("%d calls match, want %d", len(calls), n)
	}
}

func describeCalls(calls []sim.Call) string {
	var text strings.Builder
	fmt.Fprintf(&text, "GitHub got %d calls:\n", len(calls))
	for _, call := range calls[max(0, len(calls)-50):] {
		fmt.Fprintf(&text, "%s %s %s: %d\n", call.Time.Format("15:04:05.000"), call.Method, call.Path, call.Status)
	}
	return text.String()
}
