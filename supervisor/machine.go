package supervisor

import (
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/registration"
)

// machine is the whole life cycle as a value. It reads no clock and touches
// nothing: [step] maps it and an event to the next machine and to actions.
type machine struct {
	policy policy
	phase  phase
	// deadline is when the phase times out or, in one that the watchdog times, the earliest that it can.
	deadline time.Time
	status   health.Status

	runner   registration.Runner
	run      listenerRun
	recovery recovery
	stop     stop
	// idleSince is zero until the runner is first ready.
	idleSince time.Time
	// warnedOfWording keeps the watchdog from repeating its warning.
	warnedOfWording bool
	outcome         *Error

	// now and actions belong to the step in progress.
	now     time.Time
	actions []action
}

// policy is the part of the config that the machine goes by.
type policy struct {
	credentials           registration.CredentialKind
	ephemeral, deregister bool
	maxJobs, maxRestarts  int

	offline, grace, idle time.Duration
	// graceVariable is what the user set the grace period with.
	graceVariable string
	// These bound work that also bounds itself, in case that hangs.
	prepareLimit, registerLimit, postStopLimit time.Duration

	// jitter is drawn once from [0, 1), and keeps the runners of a fleet out of step.
	jitter                   float64
	deprecatedCode, lostCode *int
}

// listenerRun is what is known of the present listener. It is zero between two of them.
type listenerRun struct {
	alive      bool
	listenedAt time.Time
	// quietSince is the launch, the last heartbeat or the end of the last job.
	quietSince, lastWrite time.Time
	// pollsKnown and unjudged say whether the watchdog can read this listener's log.
	pollsKnown, unjudged bool

	// fault is why the listener is ending, where that is known before it exits.
	fault     fault
	faultText string

	// result is that of the last job that was seen through.
	result   runner.Result
	resultAt time.Time
	// cancelled means that we had the job cancelled, and interrupted that a job did not get to finish.
	cancelled, interrupted bool
	// tooLate means that a job arrived after the listener had been told to stop.
	tooLate     bool
	outOfMemory bool
}

// phase is a state of the machine. It is finer than the public state.
type phase int

const (
	phaseStarting phase = iota
	phasePreparing
	phaseRegistering
	phaseConnecting
	phaseIdle
	phaseBusy
	// phaseDeaf is a listener whose heartbeat is overdue.
	phaseDeaf
	// A self-update: the listener works on it, then exits unless it failed, and a script finishes it.
	phaseDownloading
	phaseDownloaded
	phaseInstalling
	// phaseBackingOff is the pause before a recovery.
	phaseBackingOff
	// phaseWithdrawing removes the registration while the listener still runs.
	phaseWithdrawing
	// phaseDraining waits for a job to end or, when GitHub says that one is on its way, to start.
	phaseDraining
	// The next four wait for the listener's exit: one that it is about to make by
	// itself, and those after SIGTERM outside a job, SIGTERM in a job, and SIGKILL.
	phaseLeaving
	phaseDismissed
	phaseCancelling
	phaseKilled
	// phaseFinishing cleans up, with the outcome decided.
	phaseFinishing
	phaseDone
)

func newMachine(p policy) machine {
	return machine{policy: p, status: health.Status{State: health.Starting}}
}

// step is the only way in which a machine changes.
func step(m machine, now time.Time, e event) (machine, []action) {
	m.now, m.actions = now, nil
	if m.phase != phaseDone {
		m.handle(e)
	}
	if state := m.state(); state != m.status.State {
		m.status.State, m.status.Ready, m.status.Since = state, state.Ready(), now
		if state.Ready() {
			m.status.LastError = ""
		}
	}
	return m, m.actions
}

// handle drops the result of work whose phase has passed.
func (m *machine) handle(e event) {
	switch e := e.(type) {
	case started:
		m.prepare(prepareHome{})
	case prepared:
		if m.phase == phasePreparing {
			m.onPrepared(e)
		}
	case attempted:
		if m.phase == phaseRegistering {
			m.onAttempted(e)
		}
	case registered:
		if m.phase == phaseRegistering {
			m.onRegistered(e)
		}
	case launchFailed:
		m.onLaunchFailed(e)
	case heard:
		if m.run.alive {
			m.onHeard(runner.Event(e))
		}
	case updateInstalled:
		if m.phase == phaseInstalling {
			m.afterUpdate()
		}
	case withdrawn:
		if m.phase == phaseWithdrawing {
			m.onWithdrawn(e)
		}
	case stopAsked:
		m.onStopAsked()
	case aborted:
		m.onAborted()
	case finished:
		m.onFinished(e)
	case tick:
		m.onTick()
	}
}

func (m *machine) state() health.State {
	switch m.phase {
	case phaseStarting:
		return health.Starting
	case phasePreparing:
		return health.Preparing
	case phaseRegistering:
		return health.Registering
	case phaseConnecting:
		return health.Connecting
	case phaseIdle:
		return health.Idle
	case phaseBusy:
		return health.Busy
	case phaseDownloading, phaseDownloaded, phaseInstalling:
		return health.Updating
	case phaseFinishing, phaseDone:
		return health.Stopped
	default:
		if m.stopping() {
			return health.Draining
		} else if m.phase == phaseLeaving && m.oneJobIsDone() {
			return health.Busy // The listener's last instant is no reason to look troubled.
		}
		return health.Reconnecting
	}
}

// enter starts a phase. One with no limit has no deadline of its own.
func (m *machine) enter(p phase, limit time.Duration) {
	m.phase, m.deadline, m.status.NextRetry = p, time.Time{}, time.Time{}
	if limit > 0 {
		m.deadline = m.now.Add(limit)
	}
}

func (m *machine) do(a action) { m.actions = append(m.actions, a) }

func (m *machine) say(level hclog.Level, format string, args ...any) {
	m.do(say{level, fmt.Sprintf(format, args...)})
}

// nextDeadline returns when the machine needs a [tick], or zero for never.
func (m *machine) nextDeadline() time.Time {
	return earliest(m.phaseDeadline(), m.conflictDeadline(), m.idleDeadline())
}

func (m *machine) phaseDeadline() time.Time {
	if m.isWatched() {
		return m.watchdogDeadline()
	}
	return earliest(m.deadline, m.stop.limitFor(m.phase))
}

func (m *machine) onTick() {
	switch {
	case m.isDue(m.phaseDeadline()):
		m.onTimeout()
	case m.isDue(m.conflictDeadline()):
		m.onLastingConflict()
	case m.isDue(m.idleDeadline()):
		m.onIdleTimeout()
	}
}

// onTimeout is what each phase does when its time is up.
func (m *machine) onTimeout() {
	switch m.phase {
	case phasePreparing:
		m.finish(because(PreflightFailed, "Check the volumes that hold the runner's home and work folder", "preparing hangs"))
	case phaseRegistering:
		m.finish(because(RegistrationTimeout, "Check the volume that holds the runner's home", "registering hangs"))
	case phaseConnecting, phaseIdle, phaseDeaf:
		m.onSilence()
	case phaseDownloading:
		m.dismissFor(faultFrozen, "the listener's self-update does not end")
	case phaseDownloaded:
		m.say(hclog.Warn, "the self-update has failed, and the listener goes on as it was")
		m.listenAgain()
	case phaseInstalling:
		m.say(hclog.Warn, "the update script has not finished after %v; launching the runner as it is", installLimit)
		m.afterUpdate()
	case phaseBackingOff:
		m.resume()
	case phaseWithdrawing:
		m.onWithdrawn(withdrawn{failure: "GitHub did not answer in time"})
	case phaseDraining:
		m.endDrain()
	case phaseLeaving:
		m.dismiss()
	case phaseDismissed, phaseCancelling:
		m.kill()
	case phaseKilled:
		m.onUnkillable()
	case phaseFinishing:
		m.onFinished(finished{})
	case phaseStarting, phaseBusy, phaseDone:
	}
}

func (m *machine) isDue(deadline time.Time) bool {
	return !deadline.IsZero() && !m.now.Before(deadline)
}

// earliest takes the zero time for never.
func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
