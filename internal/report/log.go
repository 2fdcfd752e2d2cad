package report

import (
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
)

// Log returns the subscriber that writes the log.
func Log(log hclog.Logger) Subscriber {
	return func(status health.Status, change lifecycle.Change) {
		switch change := change.(type) {
		case lifecycle.StateChanged:
			log.Info("state changed", stateFields(change.From, status)...)
		case lifecycle.Attempted:
			if change.Failure != "" && change.RetryAt.IsZero() {
				log.Warn("registration failed: " + change.Failure)
			} else if change.Failure != "" {
				log.Warn("registration failed, next attempt in " + time.Until(change.RetryAt).Round(100*time.Millisecond).String() + ": " + change.Failure)
			}
		case lifecycle.JobEnded:
			if change.Job.Cause == health.CauseOutOfMemory {
				log.Warn("the kernel killed the worker or a step of the job for lack of memory; raise the container's memory limit")
			}
			log.Info("job ended", Fields("name", change.Job.Name, "result", string(change.Job.Result), "cause", string(change.Job.Cause))...)
		case lifecycle.Note:
			log.Info(string(change))
		case lifecycle.Warning:
			log.Warn(string(change))
		}
	}
}

func stateFields(from health.State, status health.Status) []any {
	fields := []string{"state", string(status.State)}
	switch runner := status.Runner; {
	case status.Ready && !from.Ready():
		// Provisioners search the log for this key and value.
		fields = append(fields, "status", "ready", "name", runner.Name, "labels", strings.Join(runner.Labels, ","), "group", runner.Group)
	case status.Exit != nil:
		fields = append(fields, "reason", status.Exit.Reason)
	case status.State == health.Reconnecting:
		fields = append(fields, "cause", status.LastError)
	}
	return Fields(fields...)
}

// Fields turns keys and values into the arguments of a log line, less those without a value.
func Fields(keysAndValues ...string) []any {
	var args []any
	for i := 0; i < len(keysAndValues); i += 2 {
		if keysAndValues[i+1] != "" {
			args = append(args, keysAndValues[i], keysAndValues[i+1])
		}
	}
	return args
}
