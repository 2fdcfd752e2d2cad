package supervisor

import (
	"fmt"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/settings"
	"github.com/runner-init/runner-init/registration"
)

const (
	// removalLimit is the most that a slow API can delay an exit.
	removalLimit = 5 * time.Second
	// dismissLimit is how long a listener without a job gets after SIGTERM. It needs 0.1 s.
	dismissLimit = 5 * time.Second
	// cancelLimit is the listener's own limit for cancelling a job. At a stop, the grace period is the limit.
	cancelLimit = 30 * time.Second
	// killLimit allows for sweeping up, and for output that nobody reads.
	killLimit = 5 * time.Second
	// arrivalLimit is how long to wait for a job that GitHub says the runner has.
	arrivalLimit = 15 * time.Second
	// lastReserve is the end of the grace period, kept for killing and cleaning up.
	// It leaves the listener the 17 s that cancelling can take.
	lastReserve = 2500 * time.Millisecond
)

// stop is a stop in progress. The zero value is none.
type stop struct {
	reason Reason
	// The times are set when the stop was asked for, and so has a grace period.
	jobBy, killBy, finishBy, doneBy, goneBy time.Time
	aborted                                 bool
	// removalFailure is why the registration could not be withdrawn.
	removalFailure string
}

// askedStop shares the grace period out, so that every later step has its turn before SIGKILL.
func askedStop(now time.Time, grace time.Duration) stop {
	end, reserve := now.Add(grace), min(lastReserve, grace/4)
	return stop{
		reason:   StopRequested,
		jobBy:    end.Add(-settings.CancelReserve),
		killBy:   end.Add(-reserve),
		finishBy: end.Add(-reserve * 8 / 10),
		doneBy:   end.Add(-reserve * 4 / 10),
		goneBy:   end.Add(-reserve * 2 / 10),
	}
}

func (s stop) asked() bool { return s.reason == StopRequested }

// limitFor returns when the grace period ends a phase, or zero.
func (s stop) limitFor(p phase) time.Time {
	switch p {
	case phaseDone:
		return time.Time{}
	case phaseFinishing:
		return s.doneBy
	case phaseKilled:
		return s.finishBy
	case phaseDraining:
		return s.jobBy
	default:
		return s.killBy
	}
}

func (m *machine) stopping() bool { return m.stop.reason != "" }

func (m *machine) onStopAsked() {
	if m.stop.asked() {
		return
	}
	removalFailure := m.stop.removalFailure
	m.stop = askedStop(m.now, m.policy.grace)
	m.stop.removalFailure = removalFailure
	switch {
	case m.phase == phaseBusy:
		m.drain()
	case m.phase < phaseWithdrawing:
		m.windDown()
	}
}

func (m *machine) onAborted() {
	m.onStopAsked()
	m.stop.aborted = true
	if m.phase == phaseDraining {
		m.endDrain()
	}
}

func (m *machine) idleDeadline() time.Time {
	if m.policy.idle == 0 || !m.hasBeenReady() || m.phase == phaseBusy || m.phase >= phaseWithdrawing {
		return time.Time{}
	}
	return m.idleSince.Add(m.policy.idle)
}

func (m *machine) onIdleTimeout() {
	m.stop = stop{reason: IdleTimeout}
	m.windDown()
}

// windDown stops a runner that has no job. Removing the registration first
// closes the door on new jobs, and tells of one that is already on its way.
func (m *machine) windDown() {
	kind := m.policy.credentials
	switch {
	case !m.run.alive:
		m.finish(m.stopOutcome())
	case m.run.listenedAt.IsZero() || !m.policy.deregister || !kind.CanUseAPI() && kind != registration.TokenCredentials:
		m.dismiss()
	default:
		limit := removalLimit
		if m.stop.asked() {
			limit = min(limit, m.policy.grace/2)
		}
		m.enter(phaseWithdrawing, limit+time.Second)
		m.do(withdraw{limit})
	}
}

func (m *machine) onWithdrawn(e withdrawn) {
	m.stop.removalFailure = e.failure
	switch {
	case !m.run.alive:
		m.finish(m.stopOutcome())
	case !e.busy || m.run.fault != faultNone:
		m.dismiss()
	case m.stop.asked():
		m.drain()
	default:
		m.say(hclog.Info, "GitHub has a job for the runner, so the idle timeout starts again")
		m.stop, m.idleSince = stop{}, m.now
		m.listenAgain()
	}
}

func (m *machine) drain() {
	share := m.stop.jobBy.Sub(m.now)
	if m.stop.aborted || share <= 0 {
		m.say(hclog.Warn, "there is no time to wait for the job; %s and the platform's grace period set that", m.policy.graceVariable)
		m.endDrain()
		return
	}
	m.say(hclog.Info, "draining: the job has %v to end; %s sets that, and must match the platform's grace period", share.Round(time.Second), m.policy.graceVariable)
	if m.status.Job == nil {
		m.enter(phaseDraining, arrivalLimit)
	} else {
		m.enter(phaseDraining, 0)
	}
}

func (m *machine) endDrain() {
	if m.status.Job == nil {
		m.dismiss()
		return
	}
	m.say(hclog.Warn, "cancelling the job")
	m.run.cancelled = true
	m.enter(phaseCancelling, 0)
	m.do(cancelJob{})
}

func (m *machine) dismissFor(f fault, why string) {
	m.run.fault, m.run.faultText, m.status.LastError = f, why, why
	m.dismiss()
}

func (m *machine) dismiss() {
	m.enter(phaseDismissed, dismissLimit)
	m.do(dismissListener{})
}

func (m *machine) kill() {
	m.say(hclog.Warn, "the listener has not exited in time; killing it")
	m.enter(phaseKilled, killLimit)
	m.do(killListener{})
}

// onUnkillable never recovers: a second listener must not join one that is stuck in the kernel.
func (m *machine) onUnkillable() {
	m.noteExit(runner.Event{Exit: proc.Exit{Code: -1, Signal: syscall.SIGKILL}})
	if m.stopping() {
		m.finish(m.stopOutcome())
	} else {
		m.finish(because(ListenerFailed, "Check the volume that holds the runner's home", "the listener does not die of SIGKILL"))
	}
}

func (m *machine) stopOutcome() *Error {
	switch {
	case m.run.interrupted:
		return m.interruption()
	case m.stop.reason == IdleTimeout:
		return because(IdleTimeout, adviceNothing, "no job came for %v", m.policy.idle)
	default:
		return because(StopRequested, adviceNothing, "the runner was asked to stop, and no job was cut short")
	}
}

func (m *machine) interruption() *Error {
	const rerun = "Run the job again"
	switch {
	case !m.run.cancelled && m.run.fault == faultDeleted:
		return because(JobInterrupted, rerun+", and find out what removed the runner", "the runner's registration was deleted during a job")
	case !m.run.cancelled:
		return m.notingMemory(because(JobInterrupted, rerun+". "+adviceLog, "a job was lost, because %s", m.run.faultText))
	case m.run.tooLate:
		return because(JobInterrupted, rerun, "a job arrived just as the listener was being stopped, and was cancelled")
	case m.stop.aborted:
		return because(JobInterrupted, rerun, "a second signal cancelled the job")
	default:
		return because(JobInterrupted, fmt.Sprintf("%s. To give jobs longer, raise %s and the platform's grace period", rerun, m.policy.graceVariable),
			"the job did not end within its %v of the grace period, and was cancelled", max(m.policy.grace-settings.CancelReserve, 0))
	}
}
