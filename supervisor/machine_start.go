package supervisor

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/metrics"
	"github.com/runner-init/runner-init/internal/tidy"
)

const (
	// hangMargin lets work that bounds itself report first, with the better message.
	hangMargin = 10 * time.Second
	// maxLastError keeps the answer of a probe readable.
	maxLastError = 700
)

func (m *machine) prepare(how action) {
	m.enter(phasePreparing, m.policy.prepareLimit+hangMargin)
	m.do(how)
}

func (m *machine) onPrepared(e prepared) {
	if e.failure != nil {
		m.finish(e.failure)
		return
	}
	m.register()
}

func (m *machine) register() {
	m.enter(phaseRegistering, m.policy.registerLimit+hangMargin)
	m.do(register{})
}

func (m *machine) onAttempted(e attempted) {
	m.status.RegistrationAttempts++
	m.status.NextRetry, m.status.LastError = e.retryAt, tidy.Line(e.failure, maxLastError)
	switch {
	case e.failure == "":
	case e.retryAt.IsZero():
		m.say(hclog.Warn, "registration failed: %s", m.status.LastError)
	default:
		m.say(hclog.Warn, "registration failed, next attempt in %v: %s", e.retryAt.Sub(m.now).Round(100*time.Millisecond), m.status.LastError)
	}
}

func (m *machine) onRegistered(e registered) {
	if e.failure != nil {
		m.finish(e.failure)
		return
	}
	m.runner = e.runner
	m.status.Runner = health.Runner{
		Name:      e.runner.Name,
		ID:        e.runner.ID,
		URL:       e.runner.URL,
		Labels:    e.runner.Labels,
		Group:     e.runner.Group,
		Ephemeral: m.servesOneJob(),
		Version:   m.status.Runner.Version,
	}
	m.launch()
}

func (m *machine) servesOneJob() bool { return m.policy.ephemeral || m.runner.Ephemeral }

func (m *machine) launch() {
	m.run = listenerRun{alive: true, quietSince: m.now}
	m.enter(phaseConnecting, 0)
	m.do(launch{runnerID: m.runner.ID, once: m.servesOneJob() && !m.runner.Ephemeral})
}

func (m *machine) onLaunchFailed(e launchFailed) {
	m.run = listenerRun{}
	switch {
	case e.failure.Reason == RunnerConfigInvalid:
		// Registering knows whether anything can replace the files.
		m.recoverFrom(metrics.InvalidFiles, e.failure, nextRegister)
	case e.failure.Reason == PreflightFailed && !m.hasBeenReady():
		m.finish(e.failure)
	default:
		// A listener that has run before may be in the middle of an update.
		m.recoverFrom(metrics.Crash, &Error{Reason: ListenerFailed, Err: e.failure.Err, Advice: e.failure.Advice}, nextLaunch)
	}
}
