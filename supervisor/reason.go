package supervisor

import (
	"fmt"
	"strings"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/cli"
	"github.com/runner-init/runner-init/internal/tidy"
)

// Reason is why a supervisor ends.
type Reason string

// The reasons for which a supervisor ends well.
const (
	JobCompleted  Reason = "job_completed"
	StopRequested Reason = "stop_requested"
	IdleTimeout   Reason = "idle_timeout"
)

// The reasons for which it fails, with exit codes from 10 to 19 in this order.
const (
	InvalidConfig        Reason = "invalid_config"
	PreflightFailed      Reason = "preflight_failed"
	RegistrationRejected Reason = "registration_rejected"
	RegistrationTimeout  Reason = "registration_timeout"
	RunnerConfigInvalid  Reason = "runner_config_invalid"
	RegistrationLost     Reason = "registration_lost"
	ListenerFailed       Reason = "listener_failed"
	ListenerStalled      Reason = "listener_stalled"
	VersionDeprecated    Reason = "version_deprecated"
	JobInterrupted       Reason = "job_interrupted"
)

func exitCodes() []cli.ExitCode {
	row := func(code int, reason Reason, meaning string) cli.ExitCode {
		return cli.ExitCode{Code: code, Reason: string(reason), Meaning: meaning}
	}
	return []cli.ExitCode{
		row(0, JobCompleted, "An ephemeral runner has done its job, whatever the job's own result."),
		row(0, StopRequested, "A stop was asked for, and no job suffered."),
		row(0, IdleTimeout, "No job came within the idle timeout."),
		row(10, InvalidConfig, "Settings are missing or wrong."),
		row(11, PreflightFailed, "No runner, an unwritable home, a full disk, no Docker, or a failed pre-start hook."),
		row(12, RegistrationRejected, "GitHub refused for good."),
		row(13, RegistrationTimeout, "Registration was still failing at its deadline."),
		row(14, RunnerConfigInvalid, "A supplied JIT config or the runner's files are unusable, and nothing can replace them."),
		row(15, RegistrationLost, "The registration went away before a job was done."),
		row(16, ListenerFailed, "The listener gave up, or had to be restarted too often."),
		row(17, ListenerStalled, "The listener was alive but not connected."),
		row(18, VersionDeprecated, "GitHub refuses this version of the runner."),
		row(19, JobInterrupted, "A job was cut short by a stop, or lost with its listener or registration."),
	}
}

// ExitCode returns the reason's exit code, or 1 for a reason that this package does not have.
func (r Reason) ExitCode() int {
	for _, row := range exitCodes() {
		if row.Reason == string(r) {
			return row.Code
		}
	}
	return 1
}

// Error is why a supervisor failed. It never holds a secret.
type Error struct {
	Reason Reason
	// Err is what happened.
	Err error
	// Advice is what to do: a sentence without its full stop.
	Advice string

	// code replaces the reason's, for a controller that reads exit codes as orders.
	code *int
}

// newError builds the outcome of a run. One that ended well is never returned as an error.
func newError(reason Reason, advice, format string, args ...any) *Error {
	return &Error{Reason: reason, Err: fmt.Errorf(format, args...), Advice: advice}
}

const (
	// maxMessage is half of what Kubernetes keeps of a termination message.
	maxMessage = 2048
	maxAdvice  = 600
)

// Error returns the termination message: one line of at most 2,048 bytes, of
// the form "reason: what happened. What to do."
func (e *Error) Error() string {
	sentence := func(text string, limit int) string { return strings.TrimSuffix(tidy.Line(text, limit-1), ".") + "." }
	advice := ""
	if e.Advice != "" {
		advice = " " + sentence(e.Advice, maxAdvice)
	}
	return sentence(fmt.Sprintf("%s: %v", e.Reason, e.Err), maxMessage-len(advice)) + advice
}

func (e *Error) Unwrap() error { return e.Err }

// ExitCode returns the code to exit with. It is the reason's, but for the two
// that are translated for an ARC scale set.
func (e *Error) ExitCode() int {
	if e.code != nil {
		return *e.code
	}
	return e.Reason.ExitCode()
}

func (e *Error) isFailure() bool { return e.Reason.ExitCode() != 0 }

func (e *Error) exit() *health.Exit {
	return &health.Exit{Code: e.ExitCode(), Reason: string(e.Reason), Message: e.Error()}
}
