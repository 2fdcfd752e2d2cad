package supervisor

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/metrics"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/settings"
	"github.com/runner-init/runner-init/internal/tidy"
)

const (
	// healthyTime is how long a listener has to work for earlier restarts to be forgiven.
	healthyTime = time.Minute
	// installLimit is ten times what the update script takes.
	installLimit = 30 * time.Second

	firstPause, longestPause = time.Second, 30 * time.Second
)

const (
	adviceNothing = "Nothing needs doing"
	adviceLog     = "Read the listener's output above, and its log in " + runner.DiagFolder
	adviceMemory  = "Raise the container's memory limit"
	adviceNetwork = "Check the network between the runner and GitHub, and GitHub's status page"
)

// recovery is what outlasts one listener.
type recovery struct {
	inARow int
	// next is what follows the present pause or update.
	next nextStep
	// conflictSince is when a session conflict began that we can only wait out.
	conflictSince time.Time
	// updatedFrom is the version that last exited to update, and repeated means that it had done so before.
	updatedFrom *string
	repeated    bool
	// keepRegistration means that GitHub has removed the runner after its one job.
	keepRegistration bool
}

type nextStep int

const (
	nextLaunch nextStep = iota
	nextRegister
	nextRecycle
)

// onExit is the table of the ways in which a listener ends.
func (m *machine) onExit(e runner.Event) {
	m.noteExit(e)
	run, code := m.run, e.Exit.Code
	switch {
	case m.phase == phaseWithdrawing: // Its result ends the stop.
	case m.stopping():
		m.finish(m.stopOutcome())
	case run.interrupted && m.servesOneJob():
		m.finish(m.interruption())
	case m.oneJobIsDone():
		m.afterOneJob(e)
	case run.fault == faultDeprecated || code == runner.ExitDeprecated:
		m.finish(because(VersionDeprecated, "Use an image with a current runner, or allow it to update itself",
			"GitHub refuses runner %s: %s", m.versionName(), run.faultText))
	case run.fault == faultStalled:
		m.finish(because(ListenerStalled, adviceNetwork, "%s", run.faultText))
	case run.fault == faultFrozen:
		m.recoverFrom(metrics.Frozen, because(ListenerStalled, "Check the node's load, and the volume that holds the runner's home", "%s", run.faultText), nextLaunch)
	case run.fault == faultConflict || code == runner.ExitConflict:
		m.afterConflict()
	case run.fault == faultJobLost:
		m.afterLoss(metrics.JobLost, run.faultText)
	case run.fault == faultDeleted:
		m.afterLoss(metrics.RegistrationLost, "the listener says that its registration is gone")
	case code == runner.ExitDone:
		m.afterLoss(metrics.RegistrationLost, "the listener exited with code 0 though no stop was asked for and its work was not done, as it does when its registration is gone")
	case code == runner.ExitFatal:
		m.finish(m.listenerFailure())
	case runner.ExitedToUpdate(e.Exit):
		m.awaitUpdate(nextLaunch)
	default:
		m.recoverFrom(metrics.Crash, m.listenerFailure(), nextLaunch)
	}
}

func (m *machine) noteExit(e runner.Event) {
	run := &m.run
	// A frozen listener looks ready for minutes, so only its heartbeats count for it.
	healthyUntil := run.quietSince
	if m.status.Ready {
		healthyUntil = m.now
	}
	if !run.listenedAt.IsZero() && healthyUntil.Sub(run.listenedAt) >= healthyTime {
		m.recovery.inARow = 0
	}
	// An earlier job's lack of memory has nothing to do with a lasting runner's end.
	run.alive, run.outOfMemory = false, e.OutOfMemory || run.outOfMemory && m.servesOneJob()
	if run.fault == faultNone {
		run.faultText = "the listener " + e.Exit.String()
		if e.Text != "" {
			run.faultText += ": " + e.Text
		}
	}
	if m.status.Job != nil {
		run.interrupted = true
		m.closeJob(metrics.Interrupted)
	}
	// A listener that fails in a job cancels it first, in the same words as for a user's cancellation.
	justCancelled := run.result.MayBeCutShort() && m.now.Sub(run.resultAt) < leaveLimit
	if justCancelled && !run.interrupted && !runner.ExitedInOrder(e.Exit, m.phase >= phaseDismissed) {
		run.interrupted, run.result = true, ""
		m.status.JobsCompleted--
	}
}

func (m *machine) versionName() string {
	if version := m.status.Runner.Version; version != "" {
		return version
	}
	return "of this version"
}

func (m *machine) listenerFailure() *Error {
	return m.notingMemory(because(ListenerFailed, adviceLog, "%s", m.run.faultText))
}

func (m *machine) notingMemory(outcome *Error) *Error {
	if m.run.outOfMemory {
		outcome.Err = fmt.Errorf("%w (out of memory: the kernel's OOM killer struck in this container)", outcome.Err)
		outcome.Advice = adviceMemory
	}
	return outcome
}

func (m *machine) afterOneJob(e runner.Event) {
	// Only after a job that plainly ended is the runner sure to be gone from GitHub.
	m.recovery.keepRegistration = e.Exit.Success() && m.run.result != runner.ResultUnknown && m.runner.Ephemeral
	switch {
	case m.policy.maxJobs != 0 && m.status.JobsCompleted >= m.policy.maxJobs:
		m.finish(m.notingMemory(because(JobCompleted, adviceNothing, "the job ended with the result %s", m.run.result)))
	case runner.ExitedToUpdate(e.Exit):
		m.awaitUpdate(nextRecycle)
	default:
		m.run, m.recovery.next = listenerRun{}, nextRecycle
		m.resume()
	}
}

func (m *machine) afterLoss(cause metrics.Cause, what string) {
	if m.policy.credentials.CanUseAPI() {
		m.recoverFrom(cause, because(RegistrationLost, "Find out what removes the runner, and check this node's clock", "%s", what), nextRegister)
		return
	}
	advice := "Start a runner with a new registration"
	if cause == metrics.RegistrationLost {
		advice = "Check this node's clock, since a wrong one looks the same; if it is right, delete any runner files that remain and register again"
	}
	m.finish(because(RegistrationLost, advice, "%s", what))
}

func (m *machine) onConflict(text string) {
	m.status.LastError = text
	switch {
	case m.policy.credentials.CanUseAPI() && m.isWatched():
		m.dismissFor(faultConflict, conflictText)
	case m.phase == phaseConnecting:
		m.noteConflict()
	}
}

const conflictText = "another session holds the runner's registration"

func conflictOutcome() *Error {
	return because(ListenerStalled, "Stop any other runner that uses this registration, or give an App or a PAT so that it can be replaced", conflictText)
}

func (m *machine) noteConflict() {
	m.recovery.conflictSince = earliest(m.recovery.conflictSince, m.run.quietSince)
}

func (m *machine) afterConflict() {
	if m.policy.credentials.CanUseAPI() {
		m.recoverFrom(metrics.SessionConflict, conflictOutcome(), nextRegister)
		return
	}
	m.noteConflict()
	m.recoverFrom(metrics.SessionConflict, conflictOutcome(), nextLaunch)
}

// conflictDeadline spans relaunches, since the listener gives up on a conflict before we do.
func (m *machine) conflictDeadline() time.Time {
	if m.recovery.conflictSince.IsZero() || m.phase != phaseConnecting && m.phase != phaseBackingOff {
		return time.Time{}
	}
	return m.recovery.conflictSince.Add(m.offlineLimit())
}

func (m *machine) onLastingConflict() {
	if m.run.alive {
		m.dismissFor(faultStalled, conflictText)
	} else {
		m.finish(conflictOutcome())
	}
}

// recoverFrom pauses and then takes the next step, unless the restarts are used up: then failure is the outcome.
func (m *machine) recoverFrom(cause metrics.Cause, failure *Error, next nextStep) {
	if m.recovery.inARow >= m.policy.maxRestarts {
		failure.Err = fmt.Errorf("%w, and the %d restarts of %s are used up", failure.Err, m.policy.maxRestarts, settings.MaxRestarts)
		m.finish(failure)
		return
	}
	pause := m.pause(next)
	m.run, m.recovery.next = listenerRun{}, next
	m.recovery.inARow++
	m.status.Restarts++
	m.status.LastError = tidy.Line(failure.Err.Error(), maxLastError)
	m.do(reportRestart{cause})
	m.say(hclog.Warn, "restart %d of %d in %v: %s", m.recovery.inARow, m.policy.maxRestarts, pause.Round(100*time.Millisecond), m.status.LastError)
	if pause == 0 {
		m.resume()
		return
	}
	m.enter(phaseBackingOff, pause)
	m.status.NextRetry = m.deadline
}

// pause doubles with each restart in a row. A registration is first replaced at once.
func (m *machine) pause(next nextStep) time.Duration {
	if next == nextRegister && m.recovery.inARow == 0 {
		return 0
	}
	pause := min(firstPause<<min(m.recovery.inARow, 8), longestPause)
	return pause - time.Duration(m.policy.jitter*float64(pause/2))
}

func (m *machine) resume() {
	switch m.recovery.next {
	case nextLaunch:
		m.launch()
	case nextRegister:
		m.register()
	case nextRecycle:
		m.prepare(recycle{keepRegistration: m.recovery.keepRegistration})
		m.recovery.keepRegistration = false
	}
}

func (m *machine) awaitUpdate(next nextStep) {
	r, version := &m.recovery, m.status.Runner.Version
	r.repeated = r.updatedFrom != nil && *r.updatedFrom == version
	r.updatedFrom, r.next = &version, next
	m.run = listenerRun{}
	m.enter(phaseInstalling, installLimit)
	m.do(awaitUpdate{})
}

func (m *machine) afterUpdate() {
	if !m.recovery.repeated {
		m.resume()
		return
	}
	m.recoverFrom(metrics.RepeatedUpdate, &Error{
		Reason: ListenerFailed,
		Err:    errors.New("the runner keeps updating itself without leaving version " + m.status.Runner.Version),
		Advice: "Read SelfUpdate-*.log in " + runner.DiagFolder + ", or use an image with a current runner",
	}, m.recovery.next)
}
