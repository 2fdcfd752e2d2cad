package supervisor

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/metrics"
	"github.com/runner-init/runner-init/internal/runner"
)

const (
	// leaveLimit is how long a listener that has said it will exit is left to do so.
	leaveLimit = 2 * time.Second
	// downloadLimit is the runner's own limit for one try at downloading an update.
	downloadLimit = 15 * time.Minute
)

// fault is why a listener has to go.
type fault int

const (
	faultNone fault = iota
	// The listener says these itself, and then exits.
	faultDeleted
	faultDeprecated
	// We dismiss it for these.
	faultConflict
	faultJobLost
	faultFrozen
	faultStalled
)

func (m *machine) onHeard(e runner.Event) {
	switch e.Kind {
	case runner.Versioned:
		m.status.Runner.Version = e.Text
	case runner.Listening:
		m.onListening()
	case runner.Logged:
		m.run.lastWrite = m.now
	case runner.Polled:
		m.onPollLogged()
	case runner.Answered:
		m.onHeartbeat()
	case runner.JobStarted:
		m.onJobStarted(e)
	case runner.JobNamed:
		if job := m.status.Job; job != nil {
			m.status.Job = &health.Job{Name: e.Text, Started: job.Started}
		}
	case runner.JobEnded:
		m.onJobEnded(e)
	case runner.JobAbandoned:
		m.onJobAbandoned()
	case runner.JobLost:
		if m.servesOneJob() && m.isWatched() {
			m.dismissFor(faultJobLost, "the runner's one job was lost on its way, which used up the registration")
		}
	case runner.Updating:
		if m.isWatched() {
			m.enter(phaseDownloading, downloadLimit)
		}
	case runner.UpdateEnded:
		if m.phase == phaseDownloading {
			m.enter(phaseDownloaded, leaveLimit)
		}
	case runner.Troubled:
		m.status.LastError = e.Text
	case runner.Conflicted:
		m.onConflict(e.Text)
	case runner.Deleted:
		m.onFatalLine(faultDeleted, e.Text)
	case runner.Deprecated:
		m.onFatalLine(faultDeprecated, e.Text)
	case runner.Exited:
		m.onExit(e)
	}
}

// noteContact records proof that the listener has a session.
func (m *machine) noteContact() {
	m.run.quietSince, m.status.LastContact, m.recovery.conflictSince = m.now, m.now, time.Time{}
	if m.run.listenedAt.IsZero() {
		m.run.listenedAt = m.now
	}
	if !m.hasBeenReady() {
		m.idleSince = m.now
	}
}

func (m *machine) hasBeenReady() bool { return !m.idleSince.IsZero() }

func (m *machine) onListening() {
	m.noteContact()
	if m.isWatched() {
		m.enter(phaseIdle, 0)
	}
}

func (m *machine) onFatalLine(f fault, text string) {
	m.run.fault, m.run.faultText, m.status.LastError = f, text, text
	if m.isWatched() || m.state() == health.Updating {
		m.enter(phaseLeaving, leaveLimit)
	}
}

func (m *machine) onJobStarted(e runner.Event) {
	m.noteContact()
	m.status.Job = &health.Job{Name: e.Text, Started: m.now}
	m.do(reportJobStart{e.Text})
	m.stop.removalFailure = "" // After a job, a removal deserves another try.
	switch {
	case m.phase == phaseKilled:
	case e.TooLate:
		m.run.cancelled, m.run.tooLate = true, true
		m.enter(phaseCancelling, cancelLimit)
	case m.stop.asked():
		m.drain()
	default:
		// Whatever we meant to end this listener for, it has proved us wrong.
		m.stop = stop{}
		if m.run.fault >= faultConflict {
			m.run.fault = faultNone
		}
		m.enter(phaseBusy, 0)
	}
}

func (m *machine) onJobEnded(e runner.Event) {
	// A job that got a result of its own was in time, whatever was on its way to it.
	if e.Result.MayBeCutShort() && (m.run.cancelled || m.run.fault == faultDeleted) {
		m.run.interrupted = true
	} else {
		m.run.result, m.run.resultAt = e.Result, m.now
		m.status.JobsCompleted++
		m.recovery.inARow = 0
	}
	if e.OutOfMemory {
		m.run.outOfMemory = true
		m.say(hclog.Warn, "the kernel killed the worker or a step of the job for lack of memory; raise the container's memory limit")
	}
	m.closeJob(e.Result)
	m.afterJob()
}

func (m *machine) onJobAbandoned() {
	const what = "a job was announced, but its worker never started"
	m.say(hclog.Warn, what)
	m.closeJob(metrics.Interrupted)
	if m.servesOneJob() && m.phase == phaseBusy && m.run.fault == faultNone {
		m.dismissFor(faultJobLost, what)
		return
	}
	m.afterJob()
}

func (m *machine) closeJob(result runner.Result) {
	if job := m.status.Job; job != nil {
		m.do(reportJobEnd{name: job.Name, result: result, duration: m.now.Sub(job.Started)})
	}
	m.status.Job = nil
	m.run.quietSince, m.idleSince = m.now, m.now
}

func (m *machine) afterJob() {
	switch {
	case m.phase == phaseKilled:
	case m.phase == phaseCancelling:
		m.enter(phaseDismissed, dismissLimit) // It has had its signal.
	case m.oneJobIsDone() || m.run.fault != faultNone:
		m.enter(phaseLeaving, leaveLimit)
	case m.stopping():
		m.dismiss()
	default:
		m.enter(phaseIdle, 0)
	}
}

func (m *machine) oneJobIsDone() bool { return m.servesOneJob() && m.run.result != "" }
