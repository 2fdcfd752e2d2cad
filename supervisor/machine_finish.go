package supervisor

import (
	"cmp"
	"fmt"
	"time"

	"github.com/runner-init/runner-init/registration"
)

// finish decides the outcome, and has the loop clean up.
func (m *machine) finish(outcome *Error) {
	m.setOutcome(m.policy.translate(outcome, m.hasBeenReady()))
	m.enter(phaseFinishing, removalLimit+m.policy.postStopLimit+time.Second)
	m.do(finish{
		outcome:          m.outcome,
		keepRegistration: m.keepsRegistration(),
		skipRemoval:      m.stop.removalFailure != "",
		spent:            m.runner.Ephemeral && (m.run.interrupted || m.run.result != ""),
	})
}

func (m *machine) setOutcome(outcome *Error) { m.outcome, m.status.Exit = outcome, outcome.exit() }

// translate gives an outcome the code that a controller expects for it.
func (p policy) translate(outcome *Error, hasListened bool) *Error {
	translated := *outcome
	switch {
	case outcome.Reason == VersionDeprecated:
		translated.code = p.deprecatedCode
	case outcome.Reason == RegistrationLost && hasListened && p.credentials == registration.JITCredentials:
		translated.code = p.lostCode
	}
	return &translated
}

func (m *machine) keepsRegistration() bool {
	switch {
	case m.stopping():
		return !m.policy.deregister
	case m.outcome.Reason == JobCompleted:
		return m.recovery.keepRegistration
	case m.outcome.Reason == RegistrationLost && !m.policy.credentials.CanUseAPI():
		return true // It may be the clock, and we could not register again.
	default:
		return m.runner.Reused || !m.policy.deregister && !m.runner.Ephemeral
	}
}

func (m *machine) onFinished(e finished) {
	if failure := cmp.Or(e.removalFailure, m.stop.removalFailure); failure != "" {
		outcome := *m.outcome
		outcome.Err = fmt.Errorf("%w; the runner may still be registered, because removing it failed: %s", outcome.Err, failure)
		if outcome.Advice == adviceNothing {
			outcome.Advice = "Remove the offline runner on GitHub, or wait for GitHub to do so"
		}
		m.setOutcome(&outcome)
	}
	m.enter(phaseDone, 0)
}
