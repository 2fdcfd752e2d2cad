package supervisor

import (
	"strings"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/buildinfo"
)

func (l *loop) reportSettings() {
	c := l.config
	l.log.Info("starting", present(
		"version", buildinfo.Version(),
		"url", c.Target.String(),
		"credentials", string(c.Credentials.Kind()),
		"name", c.Name,
		"labels", strings.Join(c.Labels, ","),
		"group", c.Group,
		"ephemeral", map[bool]string{true: "true"}[c.Ephemeral],
		"home", c.Home,
		"work", l.plan.WorkPath,
		"user", c.User,
		"grace_period", c.GracePeriod.String(),
	)...)
	for _, warning := range c.warnings(l.plan.Listener.Home.Owner) {
		l.log.Warn(warning)
	}
}

// present turns keys and values into the arguments of a log line, less those without a value.
func present(keysAndValues ...string) []any {
	var args []any
	for i := 0; i < len(keysAndValues); i += 2 {
		if keysAndValues[i+1] != "" {
			args = append(args, keysAndValues[i], keysAndValues[i+1])
		}
	}
	return args
}

// reportState logs the one line that each change of state gets.
func (l *loop) reportState(before health.Status) {
	status := l.machine.status
	fields := []string{"state", string(status.State)}
	switch {
	case status.Ready && !before.Ready:
		// Provisioners search the log for this key and value.
		runner := status.Runner
		fields = append(fields, "status", "ready", "name", runner.Name, "labels", strings.Join(runner.Labels, ","), "group", runner.Group)
	case status.Exit != nil:
		fields = append(fields, "reason", status.Exit.Reason)
	case status.State == health.Reconnecting:
		fields = append(fields, "cause", status.LastError)
	}
	l.log.Info("state changed", present(fields...)...)

	if status.Ready && !l.wasReady {
		l.wasReady = true
		l.metrics.BecameReady(time.Since(l.startedAt))
	}
	l.notifier.send(Event{Kind: StateChanged}, status)
}

func (a say) perform(l *loop)           { l.log.Log(a.level, a.text) }
func (a reportRestart) perform(l *loop) { l.metrics.Restarted(a.cause) }

func (a reportJobStart) perform(l *loop) {
	l.notifier.send(Event{Kind: JobStarted, Job: a.name}, l.machine.status)
}

func (a reportJobEnd) perform(l *loop) {
	l.metrics.JobEnded(a.result, a.duration)
	l.notifier.send(Event{Kind: JobEnded, Job: a.name, Result: string(a.result)}, l.machine.status)
}
