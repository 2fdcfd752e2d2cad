//go:build linux

package harness

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Outcome is an exit code with its reason.
type Outcome struct {
	Code   int
	Reason string
}

// The documented outcomes.
var (
	JobCompleted         = Outcome{0, "job_completed"}
	StopRequested        = Outcome{0, "stop_requested"}
	IdleTimeout          = Outcome{0, "idle_timeout"}
	InvalidConfig        = Outcome{10, "invalid_config"}
	PreflightFailed      = Outcome{11, "preflight_failed"}
	RegistrationRejected = Outcome{12, "registration_rejected"}
	RegistrationTimeout  = Outcome{13, "registration_timeout"}
	RunnerConfigInvalid  = Outcome{14, "runner_config_invalid"}
	RegistrationLost     = Outcome{15, "registration_lost"}
	ListenerFailed       = Outcome{16, "listener_failed"}
	ListenerStalled      = Outcome{17, "listener_stalled"}
	VersionDeprecated    = Outcome{18, "version_deprecated"}
	JobInterrupted       = Outcome{19, "job_interrupted"}
)

// Exit is how a process ended.
type Exit struct {
	Code           int    // -1 after a signal
	Message        string // the termination log
	Stdout, Stderr string
	At             time.Time
	Took           time.Duration
	PeakMemory     int64 // resident bytes, of the process or its largest child

	tb testing.TB
}

// Wait waits for the process to exit.
func (s *Supervisor) Wait() Exit {
	s.tb.Helper()
	select {
	case <-s.exited:
	case <-time.After(Patience):
		s.tb.Fatalf("waited %v for the exit", Patience)
	}
	message, err := os.ReadFile(s.terminationLog())
	must(s.tb, err)
	return Exit{
		Code: s.cmd.ProcessState.ExitCode(), Message: strings.TrimSuffix(string(message), "\n"),
		Stdout: s.Output(), Stderr: s.Log(), At: s.ended, Took: s.ended.Sub(s.started), tb: s.tb,
		PeakMemory: s.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10,
	}
}

// AwaitExit waits for the exit and checks its code and reason, the form of the
// termination message, and that no secret of GitHub's was printed.
func (s *Supervisor) AwaitExit(want Outcome) Exit {
	s.tb.Helper()
	exit := s.Wait()
	if exit.Code != want.Code || !strings.HasPrefix(exit.Message, want.Reason+": ") {
		s.tb.Fatalf("exit %d with %q, want exit %d with reason %s", exit.Code, exit.Message, want.Code, want.Reason)
	}
	if len(exit.Message) > 2048 || strings.Contains(exit.Message, "\n") {
		s.tb.Errorf("the termination message is not one line of at most 2,048 bytes: %q", exit.Message)
	}
	log := strings.TrimSuffix(exit.Stderr, "\n")
	if last := log[strings.LastIndex(log, "\n")+1:]; !strings.Contains(last, want.Reason) {
		s.tb.Errorf("the last log line does not name %s: %q", want.Reason, last)
	}
	return exit.Hides(s.rig.GitHub.Secrets()...)
}

// Stop sends SIGTERM and expects a clean exit.
func (s *Supervisor) Stop() Exit {
	s.tb.Helper()
	s.Signal(syscall.SIGTERM)
	return s.AwaitExit(StopRequested)
}

// Names fails unless the termination message holds each part, in any letter case.
func (e Exit) Names(parts ...string) Exit {
	e.tb.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.ToLower(e.Message), strings.ToLower(part)) {
			e.tb.Errorf("the termination message does not name %q: %s", part, e.Message)
		}
	}
	return e
}

// Hides fails if a secret is in the output or the termination message.
func (e Exit) Hides(secrets ...string) Exit {
	e.tb.Helper()
	for _, secret := range secrets {
		if strings.Contains(e.Message+e.Stdout+e.Stderr, secret) {
			e.tb.Errorf("the secret %.40q was printed", secret)
		}
	}
	return e
}
