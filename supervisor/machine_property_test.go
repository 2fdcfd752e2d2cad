package supervisor

import (
	"errors"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/seeded"
	"github.com/runner-init/runner-init/internal/settings"
	"github.com/runner-init/runner-init/registration"
)

// world plays everything around the machine. It keeps its own account of what
// is true, and holds each action and each state against that.
type world struct {
	*rapid.T
	machine machine
	now     time.Time

	task     action
	runnerID int64
	listener worldListener

	jobsDone     int
	stopAskedAt  time.Time
	aborted      bool
	hasListened  bool
	finishedWith *finish
}

type worldListener struct {
	alive, listening, inJob, signalled bool
	// diedInJob stays set until the next launch.
	diedInJob bool
	lastProof time.Time
	logsPolls bool
}

func pick[T any](t *rapid.T, label string, choices ...T) T {
	return rapid.SampledFrom(choices).Draw(t, label)
}

func anyPolicy(t *rapid.T) policy {
	p := policy{
		credentials: pick(t, "credentials", registration.PATCredentials, registration.JITCredentials, registration.TokenCredentials, registration.NoCredentials),
		ephemeral:   rapid.Bool().Draw(t, "ephemeral"),
		deregister:  pick(t, "deregister", true, true, false),
		maxJobs:     1,
		maxRestarts: pick(t, "restarts", 10, 2, 0),
		offline:     pick(t, "offline", 5*time.Minute, time.Second, 0),
		grace:       pick(t, "grace", 30*time.Second, time.Hour, time.Second),
		idle:        pick(t, "idle", 0, 0, time.Minute),
		jitter:      pick(t, "jitter", 0, 0.99),

		prepareLimit: time.Minute, registerLimit: time.Minute, postStopLimit: pick(t, "hooks", 0, time.Hour),
	}
	if p.ephemeral && p.credentials.CanUseAPI() {
		p.maxJobs = pick(t, "jobs", 1, 3, 0)
	}
	if rapid.Bool().Draw(t, "under ARC") {
		p.deprecatedCode, p.lostCode = new(7), new(0)
	}
	return p
}

func TestPromisesHoldForAnyOrderOfEvents(t *testing.T) {
	seeded.Check(t, 4000, func(t *rapid.T) {
		w := &world{T: t, machine: newMachine(anyPolicy(t)), now: time.Unix(1e9, 0)}
		w.send(started{})
		for range rapid.IntRange(10, 60).Draw(t, "steps") {
			if w.machine.phase != phaseDone {
				w.move()
			}
		}
		// Whatever has happened, and though nothing answers any more, a stop ends in time.
		w.askToStop()
		w.pass(w.machine.policy.grace)
		if w.machine.phase != phaseDone {
			t.Fatalf("still in phase %d at the end of the grace period", w.machine.phase)
		}
	})
}

// move scrambles its draw, because rapid favours small numbers and the moves have weights of their own.
func (w *world) move() {
	moves := w.moves()
	moves[rand.New(rand.NewPCG(rapid.Uint64().Draw(w.T, "move"), 0)).IntN(len(moves))]()
}

// moves returns what can happen next. The ordinary ones are repeated, so that runs get far.
func (w *world) moves() []func() {
	var moves []func()
	add := func(weight int, possible bool, move func()) {
		for i := 0; possible && i < weight; i++ {
			moves = append(moves, move)
		}
	}
	l := &w.listener
	add(4, true, func() { w.pass(pick(w.T, "wait", time.Second, 6*time.Second, time.Minute, 4*time.Minute, 2*time.Hour)) })
	add(1, true, func() { pick(w.T, "signal", w.askToStop, w.askToStop, w.abort)() })
	add(20, w.task != nil, w.answerTask)
	add(20, l.alive && !l.listening, func() { l.listening, l.lastProof = true, w.now; w.hear(runner.Event{Kind: runner.Listening}) })
	add(3, l.alive && l.listening && !l.inJob, func() {
		l.logsPolls, l.lastProof = true, w.now
		w.hear(runner.Event{Kind: runner.Polled})
		w.hear(runner.Event{Kind: runner.Answered})
	})
	add(6, l.alive && l.listening && !l.inJob, func() {
		l.inJob = true
		w.hear(runner.Event{Kind: runner.JobStarted, TooLate: l.signalled})
	})
	add(6, l.alive && l.inJob, w.endJob)
	add(4, l.alive, func() {
		w.hear(runner.Event{Kind: pick(w.T, "line", runner.Logged, runner.JobLost, runner.Updating, runner.UpdateEnded,
			runner.Troubled, runner.Conflicted, runner.Deleted, runner.Deprecated)})
	})
	add(4, l.alive, w.exit)
	return moves
}

func (w *world) hear(e runner.Event) { w.send(heard(e)) }

func (w *world) endJob() {
	w.listener.inJob, w.listener.lastProof = false, w.now
	result := pick(w.T, "result", "Succeeded", "Failed", runner.ResultCanceled, "")
	if result == "" {
		w.hear(runner.Event{Kind: runner.JobAbandoned})
		return
	}
	w.jobsDone++
	w.hear(runner.Event{Kind: runner.JobEnded, Result: result})
}

func (w *world) exit() {
	w.listener = worldListener{diedInJob: w.listener.inJob}
	exit := proc.Exit{Code: pick(w.T, "code", 0, 2, 3, 5, 143, -1, 1, 4, 7)}
	if exit.Code < 0 {
		exit.Signal = syscall.SIGKILL
	}
	w.hear(runner.Event{Kind: runner.Exited, Exit: exit})
}

func (w *world) answerTask() {
	var failure *Error
	if rapid.IntRange(0, 9).Draw(w.T, "fails") == 7 {
		failure = &Error{Reason: RegistrationRejected, Err: errors.New("refused")}
	}
	task := w.task
	w.task = nil
	switch task.(type) {
	case prepareHome, recycle:
		w.send(prepared{failure})
	case register:
		if w.runnerID++; failure != nil {
			w.runnerID = -1
		}
		p := w.machine.policy
		w.send(registered{registration.Runner{ID: w.runnerID, Ephemeral: p.ephemeral || p.credentials == registration.JITCredentials}, failure})
	case awaitUpdate:
		w.send(updateInstalled{})
	case withdraw:
		w.send(pick(w.T, "withdrawal", withdrawn{}, withdrawn{busy: true}, withdrawn{failure: "500"}))
	case finish:
		w.send(finished{})
	}
}

func (w *world) askToStop() {
	if w.stopAskedAt.IsZero() {
		w.stopAskedAt = w.now
	}
	w.send(stopAsked{})
}

func (w *world) abort() {
	w.aborted = true
	w.askToStop()
	w.send(aborted{})
}

// pass lets time go by, with a tick at each deadline.
func (w *world) pass(d time.Duration) {
	end := w.now.Add(d)
	for overdue := 0; w.machine.phase != phaseDone; overdue++ {
		deadline := w.machine.nextDeadline()
		if deadline.IsZero() || deadline.After(end) {
			break
		}
		if deadline.After(w.now) {
			w.now, overdue = deadline, 0
		} else if overdue > 10 {
			w.Fatalf("ticks get phase %d nowhere", w.machine.phase)
		}
		w.send(tick{})
	}
	if w.machine.phase != phaseDone {
		w.now = end
		w.checkState()
	}
}

func (w *world) send(e event) {
	var actions []action
	w.machine, actions = step(w.machine, w.now, e)
	w.hasListened = w.hasListened || w.listener.listening
	for _, a := range actions {
		w.perform(a)
	}
	w.checkState()
}

func (w *world) perform(a action) {
	l := &w.listener
	switch a := a.(type) {
	case launch:
		// Launching verifies the files against this id, and no other action starts a listener.
		if l.alive || a.runnerID != w.runnerID || w.runnerID <= 0 || !w.stopAskedAt.IsZero() {
			w.Fatalf("launched runner %d; the registered one is %d, the listener %+v, the stop at %v", a.runnerID, w.runnerID, *l, w.stopAskedAt)
		}
		*l, w.task = worldListener{alive: true}, nil
		if rapid.IntRange(0, 19).Draw(w.T, "launch fails") == 7 {
			l.alive = false
			w.send(launchFailed{because(pick(w.T, "reason", RunnerConfigInvalid, PreflightFailed, ListenerFailed), "Mend it", "cannot launch")})
		}
	case dismissListener:
		if !l.alive || l.inJob {
			w.Fatalf("dismissed the listener %+v", *l)
		}
		l.signalled = true
	case cancelJob:
		shareEnds := w.stopAskedAt.Add(w.machine.policy.grace - settings.CancelReserve)
		if w.stopAskedAt.IsZero() || w.now.Before(shareEnds) && !w.aborted {
			w.Fatalf("cancelled a job that still had time")
		}
		l.signalled = true
	case killListener:
		if !l.signalled {
			w.Fatalf("killed a listener that was never asked to exit")
		}
	case finish:
		w.checkOutcome(a)
		w.task, w.finishedWith = a, &a
	case prepareHome, recycle, register, awaitUpdate:
		if l.alive {
			w.Fatalf("%T beside a running listener", a)
		}
		w.task = a
	case withdraw:
		w.task = a
	}
}

func (w *world) checkState() {
	status, l, p := w.machine.status, w.listener, w.machine.policy
	if status.Ready && (!l.alive || !l.listening || l.signalled && !l.inJob) {
		w.Fatalf("ready in phase %d with the listener %+v", w.machine.phase, l)
	}
	if silence := w.now.Sub(l.lastProof); status.State == health.Idle && p.offline > 0 && l.logsPolls && silence > p.offline*6/10 {
		w.Fatalf("ready after %v without a heartbeat", silence)
	}
	if !status.Ready && w.machine.phase != phaseDone && w.machine.nextDeadline().IsZero() {
		w.Fatalf("phase %d has no deadline", w.machine.phase)
	}
	if w.machine.phase == phaseDone && (w.finishedWith == nil || status.Exit == nil || status.Exit.Reason == "") {
		w.Fatalf("done without cleaning up, or without a reason: %+v", status.Exit)
	}
}

func (w *world) checkOutcome(a finish) {
	p, stopped := w.machine.policy, !w.stopAskedAt.IsZero()
	reason, code := a.outcome.Reason, a.outcome.ExitCode()
	earned := map[Reason]bool{
		JobCompleted:     w.jobsDone >= p.maxJobs && w.jobsDone > 0 && !w.listener.diedInJob,
		StopRequested:    stopped && !w.listener.inJob,
		IdleTimeout:      p.idle > 0 && w.hasListened && !w.listener.inJob,
		RegistrationLost: p.lostCode != nil && p.credentials == registration.JITCredentials && w.hasListened,
	}
	switch {
	case w.finishedWith != nil:
		w.Fatalf("finished twice")
	case code == 0 && !earned[reason]:
		w.Fatalf("exit 0 was not earned: %v", a.outcome)
	case code == 7 && (reason != VersionDeprecated || p.deprecatedCode == nil):
		w.Fatalf("exit 7 for %v", a.outcome)
	case reason == StopRequested && a.keepRegistration == p.deregister:
		w.Fatalf("a stop with deregister = %t keeps the registration: %t", p.deregister, a.keepRegistration)
	case a.outcome.Advice == "" && reason != RegistrationRejected:
		w.Fatalf("no advice in %v", a.outcome)
	}
}
