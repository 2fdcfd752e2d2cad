package supervisor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/registration"
)

const (
	// connectLimit stands in for the offline timeout until a listener has
	// connected, so that even without the watchdog nothing waits for ever.
	connectLimit = 5 * time.Minute
	// outagePatience is how many offline timeouts a listener that keeps retrying is left alone.
	outagePatience = 12
	// outageJitter is the most that is added to that, as a fraction.
	outageJitter = 0.2
)

// isWatched reports whether the listener is expected to have a heartbeat.
func (m *machine) isWatched() bool {
	return m.phase == phaseConnecting || m.phase == phaseIdle || m.phase == phaseDeaf
}

func (m *machine) offlineLimit() time.Duration { return cmp.Or(m.policy.offline, connectLimit) }

func (m *machine) unreadyLimit() time.Duration { return m.offlineLimit() / 10 * 6 }

func (m *machine) unreadyAt() time.Time { return m.run.quietSince.Add(m.unreadyLimit()) }

func (m *machine) frozenAt() time.Time {
	if m.run.lastWrite.After(m.run.quietSince) {
		return m.run.lastWrite.Add(m.offlineLimit())
	}
	return m.run.quietSince.Add(m.offlineLimit())
}

// stalledAt is soon for a supplied JIT config, whose controller can make a new pod.
func (m *machine) stalledAt() time.Time {
	timeouts := outagePatience * (1 + outageJitter*m.policy.jitter)
	if m.policy.credentials == registration.JITCredentials {
		timeouts = 1
	}
	return m.run.quietSince.Add(time.Duration(timeouts * float64(m.offlineLimit())))
}

func (m *machine) isJudged() bool { return m.policy.offline > 0 && !m.run.unjudged }

func (m *machine) watchdogDeadline() time.Time {
	switch {
	case m.phase != phaseIdle:
		if at := earliest(m.frozenAt(), m.stalledAt()); at.After(m.deadline) {
			return at
		}
		return m.deadline
	case m.isJudged():
		return m.unreadyAt()
	default:
		return time.Time{}
	}
}

func (m *machine) onSilence() {
	silence := fmt.Sprintf("GitHub has not answered the listener for %v", m.now.Sub(m.run.quietSince).Round(time.Second))
	switch {
	case m.phase == phaseIdle && !m.run.pollsKnown:
		m.run.unjudged = true
		if !m.warnedOfWording {
			m.warnedOfWording = true
			m.say(hclog.Warn, "the listener logs no poll in a form that is known, so the watchdog cannot judge it; a newer runner-init may")
		}
	case m.phase == phaseIdle:
		m.status.LastError = silence
		m.becomeDeaf()
	case m.isDue(m.stalledAt()):
		if m.phase == phaseConnecting && m.status.LastError != "" {
			silence += ": " + m.status.LastError
		}
		m.dismissFor(faultStalled, silence)
	default:
		m.dismissFor(faultFrozen, "the listener is frozen: "+silence+", and it logs nothing")
	}
}

// becomeDeaf always leaves the listener the rest of the timeout. After a pause
// of the whole container, all our deadlines are overdue through no fault of its own.
func (m *machine) becomeDeaf() { m.enter(phaseDeaf, m.offlineLimit()-m.unreadyLimit()) }

func (m *machine) onPollLogged() {
	if m.run.unjudged {
		m.run.unjudged, m.run.quietSince = false, m.now
	}
	m.run.pollsKnown = true
}

// onHeartbeat does not make a listener ready that has yet to say that it listens.
func (m *machine) onHeartbeat() {
	if !m.run.listenedAt.IsZero() {
		m.onListening()
	}
}

// listenAgain returns to service after a stop or an update that came to nothing.
func (m *machine) listenAgain() {
	switch {
	case m.run.listenedAt.IsZero():
		m.enter(phaseConnecting, 0)
	case m.isJudged() && m.run.pollsKnown && m.isDue(m.unreadyAt()):
		m.becomeDeaf()
	default:
		m.enter(phaseIdle, 0)
	}
}
