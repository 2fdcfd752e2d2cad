//go:build linux

package main

import (
	"slices"
	"time"

	"github.com/runner-init/runner-init/e2e/sim"
)

// life is the record of one supervisor process. Only its message and its output are the supervisor's own account.
type life struct {
	name, pod  string
	kind       kind
	plan       plan
	log        string
	previous   *life // in the same pod
	supplied   int64 // the runner of its JIT config, if it was given one
	onVolume   bool  // its home is the previous life's
	healthAddr string
	secret     string       // a part of its credentials
	brokered   *brokeredPod // nil for the other kinds
	// stopNow brings the plan's stop forward.
	stopNow chan struct{}

	// What the kubelet saw. A life that was not sent SIGTERM has a zero stopped.
	started, stopped, ended time.Time
	code                    int // -1 after a signal
	message, output         string
	ready                   []time.Time   // probes that passed
	lag                     time.Duration // the longest of the machine and the simulator

	// What the weather did. If the fate never came, struck is zero.
	struck  time.Time
	victim  sim.ProcessID
	unheard []sim.Call  // polls that got no answer
	heard   []time.Time // polls and sessions that did

	// What the broker did.
	replayStatus int   // its answer to the token after a job, or 0
	unswept      int64 // a runner that it never removed, or 0

	// What GitHub recorded, oldest first.
	calls     []call
	processes []sim.Process
	jobs      []sim.JobRecord
	runners   []sim.Runner // those that it made, was given, or had a session for
}

// call is a request, and what the storm did to it.
type call struct {
	sim.Call
	fault fault
}

func (l *life) wasStopped() bool { return !l.stopped.IsZero() }

// slack is how late anything may be on a machine that others use too.
func (l *life) slack() time.Duration { return 1500*time.Millisecond + 3*l.lag }

// met reports whether one of the fates has struck.
func (l *life) met(fates ...fault) bool {
	return !l.struck.IsZero() && slices.Contains(fates, l.plan.fate)
}

// wasHurt reports whether the storm itself has ended a listener, or its registration.
func (l *life) wasHurt(listener sim.ProcessID) bool {
	return l.victim == listener && l.met(deleted, crash, fatalExit, silentExit, frozen, deafForGood, signalled)
}

func (l *life) processesOf(command sim.Command) []sim.Process {
	return filter(l.processes, func(p sim.Process) bool { return p.Command == command })
}

func (l *life) process(id sim.ProcessID) sim.Process {
	return l.processes[slices.IndexFunc(l.processes, func(p sim.Process) bool { return p.ID == id })]
}

// made reports whether one of the life's own calls registered a runner.
func (l *life) made(r sim.Runner) bool {
	return slices.ContainsFunc(l.calls, func(c call) bool { return c.RequestID == r.CreatedBy.RequestID })
}

// ran reports whether one of the life's listeners had a session for a runner.
func (l *life) ran(r sim.Runner) bool {
	return slices.ContainsFunc(l.processes, func(p sim.Process) bool { return p.Runner == r.ID })
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// gather shares the simulator's records out among the lives.
func (f *fleet) gather() []*life {
	calls, processes, jobs, runners := f.github.Calls(sim.Everything), f.github.Processes(), f.github.Jobs(), f.github.AllRunners()
	w := f.weather
	w.mu.Lock()
	defer w.mu.Unlock()

	for _, c := range calls {
		injected := w.injected[c.RequestID]
		if injected == "" && !c.QuietUntil.IsZero() {
			injected = primaryLimit
		}
		e := w.callerOf(c)
		e.calls = append(e.calls, call{c, injected})
	}
	for _, p := range processes {
		if e := w.byProcess[p.ID]; e != nil { // The lag meter's are nobody's.
			e.processes = append(e.processes, p)
		}
	}
	for _, job := range jobs {
		if e := w.byProcess[job.Listener]; e != nil && !job.Started.IsZero() {
			e.jobs = append(e.jobs, job)
		}
	}
	for _, l := range w.lives {
		l.lag = f.lag.worst(l.started, l.ended)
		l.runners = filter(runners, func(r sim.Runner) bool {
			return r.Name == l.pod && (r.ID == l.supplied || l.made(r) || l.ran(r))
		})
	}
	return w.lives
}
