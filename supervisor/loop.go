package supervisor

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/output"
	"github.com/runner-init/runner-init/internal/runner"
)

// lingerLimit bounds all that follows the last event: output, callbacks, and work that was cut off.
const lingerLimit = 5 * time.Second

// loop is one run of a supervisor. A single goroutine owns it: it feeds events
// to the machine, and performs the actions that come back.
type loop struct {
	*Supervisor
	log     hclog.Logger
	machine machine
	// followUps are events that an action has produced at once.
	followUps []event

	// life ends all that the loop has started.
	life       context.Context
	background sync.WaitGroup
	task       task

	listener       *runner.Listener
	startScript    runner.StartScript
	stdout, stderr io.Writer
	queues         []*output.Queue
	notifier       notifier

	startedAt time.Time
	wasReady  bool
}

// task is the one piece of slow work that runs beside the loop.
type task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// run returns the outcome, and the time by which the process has to be gone.
func (s *Supervisor) run(ctx context.Context) (outcome *Error, goneBy time.Time) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	l := &loop{Supervisor: s, log: s.config.Logger, machine: newMachine(s.policy()), life: life, startedAt: time.Now()}
	l.stdout, l.stderr = l.queue(s.config.Stdout), l.queue(s.config.Stderr)
	s.plan.Hooks.Stdout, s.plan.Hooks.Stderr = l.stdout, l.stderr
	l.notifier.start(s.config.OnEvent, &l.background)
	l.reportSettings()

	if s.config.options.StopAfterSettings {
		l.machine.policy.postStopLimit, s.plan.Hooks.Dir = 0, ""
		l.dispatch(stopAsked{})
	} else {
		l.dispatch(started{})
	}
	l.turn(ctx)

	close(s.ended)
	end()
	goneBy = earliest(l.machine.stop.goneBy, time.Now().Add(lingerLimit))
	l.close(goneBy)
	return l.machine.outcome, goneBy
}

func (l *loop) turn(ctx context.Context) {
	cancelled, abort := ctx.Done(), l.aborted
	timer := time.NewTimer(0)
	defer timer.Stop()
	for l.machine.phase != phaseDone {
		if deadline := l.machine.nextDeadline(); deadline.IsZero() {
			timer.Stop()
		} else {
			timer.Reset(time.Until(deadline))
		}
		select {
		case e := <-l.events:
			l.dispatch(e)
		case <-timer.C:
			l.dispatch(tick{})
		case <-cancelled:
			cancelled = nil
			l.dispatch(stopAsked{})
		case <-abort:
			abort = nil
			l.dispatch(aborted{})
		}
	}
}

func (l *loop) dispatch(e event) {
	l.handlingSince.Store(new(time.Now()))
	defer l.handlingSince.Store(nil)
	for pending := []event{e}; len(pending) > 0; pending, l.followUps = append(pending[1:], l.followUps...), nil {
		before := l.machine.status
		var actions []action
		l.machine, actions = step(l.machine, time.Now(), pending[0])
		l.status.Store(new(l.machine.status))
		if before.State != l.machine.status.State {
			l.reportState(before)
		}
		for _, a := range actions {
			a.perform(l)
		}
	}
}

// begin cancels the present task, and runs work once that has ended.
func (l *loop) begin(work func(context.Context) event) {
	l.cancelTask()
	previous := l.task.done
	ctx, cancel := context.WithCancel(l.life)
	done := make(chan struct{})
	l.task = task{cancel: cancel, done: done}
	l.background.Go(func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		if result := work(ctx); ctx.Err() == nil {
			l.post(result)
		}
	})
}

func (l *loop) cancelTask() {
	if l.task.cancel != nil {
		l.task.cancel()
	}
}

func (l *loop) queue(destination io.Writer) io.Writer {
	if destination == nil {
		return io.Discard
	}
	queue := output.NewQueue(destination, l.host.dropped)
	l.queues = append(l.queues, queue)
	return queue
}

// close waits for what the loop has started, but never past the deadline.
func (l *loop) close(deadline time.Time) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	l.notifier.stop()
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		if l.listener != nil {
			l.listener.Close()
		}
		l.background.Wait()
		l.plan.Hooks.Close()
	}()
	select {
	case <-closed:
	case <-ctx.Done():
	}
	for _, queue := range l.queues {
		queue.Close(ctx)
	}
}
