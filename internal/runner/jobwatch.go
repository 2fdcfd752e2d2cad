package runner

import (
	"sync/atomic"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/usage"
)

const (
	// For searchTime after the worker's start and after each step, the next step is looked for at every searchInterval.
	searchTime, searchInterval = 2 * time.Second, 25 * time.Millisecond
	// maxAnnotations is more than a job can get, since each kind comes once.
	maxAnnotations = 16
)

// jobWatch is the goroutine that sits beside one job. It samples what the
// job uses, and writes annotations to the running step.
type jobWatch struct {
	meter  *usage.Meter
	launch Launch
	user   *proc.User
	// worker is nil until the observer has seen it.
	worker atomic.Pointer[workerProcess]

	inbox             chan Annotation
	workerSeen        chan struct{}
	stopping, stopped chan struct{}

	pipe        *stepPipe // Nil between steps.
	waiting     []Annotation
	searchUntil time.Time
}

func newJobWatch(launch Launch, user *proc.User) *jobWatch {
	w := &jobWatch{
		launch: launch, user: user, inbox: make(chan Annotation, maxAnnotations),
		workerSeen: make(chan struct{}, 1), stopping: make(chan struct{}), stopped: make(chan struct{}),
	}
	processes := func() []proc.Info {
		if worker := w.worker.Load(); worker != nil {
			return proc.JobProcesses(worker.listener.Info, worker.Info, launch.Init)
		}
		return nil
	}
	w.meter = usage.NewMeter(launch.Limits, processes, func(shortage lifecycle.Shortage) {
		launch.Emit(shortage)
		// The next event is taken only once this one has been published, so its annotation is then in the inbox.
		launch.Emit(lifecycle.Tick{})
	})
	return w
}

func (w *jobWatch) follow(worker workerProcess) {
	if w.worker.Swap(&worker) == nil {
		w.workerSeen <- struct{}{}
	}
}

// annotate never blocks.
func (w *jobWatch) annotate(a Annotation) {
	select {
	case w.inbox <- a:
	default:
	}
}

// finish ends the watch, and returns what [usage.Meter.Finish] does.
func (w *jobWatch) finish() (health.Usage, health.Cause) {
	close(w.stopping)
	<-w.stopped
	return w.meter.Finish()
}

func (w *jobWatch) run() {
	defer close(w.stopped)
	for timer := time.NewTimer(0); ; {
		var stepEnded <-chan struct{}
		if w.pipe != nil {
			stepEnded = w.pipe.exit.Exited()
		}
		select {
		case <-timer.C:
		case a := <-w.inbox:
			w.waiting = append(w.waiting, a)
		case <-w.workerSeen:
			w.searchUntil = time.Now().Add(searchTime)
		case <-stepEnded:
			w.leaveStep()
			w.searchUntil = time.Now().Add(searchTime)
		case <-w.stopping:
			w.leaveStep()
			return
		}
		timer.Reset(w.look(time.Now()))
	}
}

// look returns when to look again. It finds the step first, so that one that the guard kills can be told.
func (w *jobWatch) look(now time.Time) (wait time.Duration) {
	if worker := w.worker.Load(); w.launch.Annotations && w.pipe == nil && worker != nil {
		w.pipe = openStepPipe(worker.Info, w.user)
	}
	wait = w.meter.Sample(now)
	switch {
	case w.pipe == nil && w.launch.Annotations && now.Before(w.searchUntil):
		return min(wait, searchInterval)
	case w.pipe == nil:
	case w.pipe.exit == nil: // Nothing would tell us when to let go of the pipe.
		w.leaveStep()
	case len(w.waiting) > 0:
		if w.pipe.isQuiet(now) {
			w.waiting = w.pipe.write(w.waiting)
		}
		return min(wait, quietTime)
	}
	return wait
}

// leaveStep tells the step all that there is to tell, and lets it end.
func (w *jobWatch) leaveStep() {
	if w.pipe == nil {
		return
	}
	w.meter.SampleFailures()
	for len(w.inbox) > 0 {
		w.waiting = append(w.waiting, <-w.inbox)
	}
	w.waiting = w.pipe.write(w.waiting)
	w.pipe.close()
	w.pipe = nil
}
