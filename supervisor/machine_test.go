package supervisor

import (
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/registration"
)

// These are the rules that take minutes or hours. The others are tested through the binary.

// script drives a machine with the default timeouts on a clock of its own.
type script struct {
	*testing.T
	machine
	clock    time.Time
	launches int
}

func listening(t *testing.T, adjust func(*policy)) *script {
	p := policy{credentials: registration.PATCredentials, deregister: true, maxJobs: 1, maxRestarts: 2, offline: 5 * time.Minute, grace: 30 * time.Second}
	if adjust != nil {
		adjust(&p)
	}
	s := &script{T: t, machine: newMachine(p), clock: time.Unix(1e9, 0)}
	s.send(started{}, prepared{}, registered{runner: registration.Runner{ID: 1, Ephemeral: p.ephemeral}})
	s.hear(runner.Listening, runner.Polled)
	return s
}

func (s *script) send(events ...event) {
	for _, e := range events {
		var actions []action
		s.machine, actions = step(s.machine, s.clock, e)
		for _, a := range actions {
			if _, ok := a.(launch); ok {
				s.launches++
			}
		}
	}
}

func (s *script) hear(kinds ...runner.Kind) {
	for _, kind := range kinds {
		s.send(heard{Kind: kind})
	}
}

func (s *script) exits(code int) { s.send(heard{Kind: runner.Exited, Exit: proc.Exit{Code: code}}) }

func (s *script) pass(d time.Duration) {
	end := s.clock.Add(d)
	for next := s.nextDeadline(); !next.IsZero() && !next.After(end); next = s.nextDeadline() {
		s.clock = next
		s.send(tick{})
	}
	s.clock = end
}

func (s *script) wantPhase(want phase) {
	s.Helper()
	if s.phase != want {
		s.Fatalf("in phase %d (%s), want %d", s.phase, s.status.Summary(), want)
	}
}

func (s *script) wantReason(want Reason) {
	s.Helper()
	if s.outcome == nil || s.outcome.Reason != want {
		s.Fatalf("the status is %q, want the reason %s", s.status.Summary(), want)
	}
}

func TestHealthyRunnerAndLongJobAreNeverTouched(t *testing.T) {
	s := listening(t, nil)
	for range 1000 {
		s.pass(165 * time.Second) // One poll in each round is lost.
		s.wantPhase(phaseIdle)
		s.hear(runner.Answered)
	}
	s.hear(runner.JobStarted)
	s.pass(5 * 24 * time.Hour)
	s.wantPhase(phaseBusy)
}

func TestOutageIsRiddenOutForTwelveTimeouts(t *testing.T) {
	s := listening(t, nil)
	for minute := 1; minute < 60; minute++ {
		s.pass(time.Minute)
		s.hear(runner.Logged)
		s.wantPhase(map[bool]phase{true: phaseIdle, false: phaseDeaf}[minute < 3])
	}
	s.pass(time.Minute)
	s.exits(143)
	s.wantReason(ListenerStalled)
}

func TestFrozenListenerIsNeverForgivenForLookingReady(t *testing.T) {
	s := listening(t, nil)
	for range 3 {
		s.pass(5 * time.Minute)
		s.wantPhase(phaseDismissed)
		s.exits(143)
		s.pass(longestPause)
		s.hear(runner.Listening, runner.Polled)
	}
	s.wantReason(ListenerStalled)
}

func TestHealthyMinuteResetsTheRestarts(t *testing.T) {
	s := listening(t, nil)
	for range 10 {
		s.pass(healthyTime)
		s.exits(2)
		s.pass(firstPause)
		s.hear(runner.Listening)
	}
	if s.launches != 11 || s.status.State != health.Idle {
		t.Errorf("%s after %d launches, want idle after 11", s.status.Summary(), s.launches)
	}
}

func TestPausedContainerGetsTimeToShowItsHeartbeat(t *testing.T) {
	s := listening(t, nil)
	s.clock = s.clock.Add(10 * time.Hour)
	s.send(tick{}, tick{})
	s.pass(time.Minute)
	s.wantPhase(phaseDeaf)
	s.hear(runner.Answered)
	s.wantPhase(phaseIdle)
}

func TestConnectingEndsEvenWithoutTheWatchdog(t *testing.T) {
	s := listening(t, func(p *policy) { p.offline = 0 })
	s.pass(24 * time.Hour)
	s.wantPhase(phaseIdle)
	s.exits(2)
	s.pass(firstPause + connectLimit)
	s.wantPhase(phaseDismissed)
}

func TestFailedUpdateReturnsToService(t *testing.T) {
	s := listening(t, nil)
	s.hear(runner.Updating)
	s.pass(10 * time.Minute)
	s.hear(runner.Answered, runner.Troubled, runner.UpdateEnded)
	s.wantPhase(phaseDownloaded)
	s.pass(leaveLimit)
	s.wantPhase(phaseIdle)
}

func TestEphemeralRunnerWhoseWorkerNeverCameRegistersAgain(t *testing.T) {
	s := listening(t, func(p *policy) { p.ephemeral = true })
	s.hear(runner.JobStarted, runner.JobAbandoned)
	s.exits(143)
	s.wantPhase(phaseRegistering)
}

func TestCancelledJobIsDoneOnlyIfTheListenerEndsInOrder(t *testing.T) {
	for code, want := range map[int]Reason{0: JobCompleted, 4: JobCompleted, 103: JobCompleted, 1: JobInterrupted, 143: JobInterrupted} {
		s := listening(t, func(p *policy) { p.ephemeral = true })
		s.send(heard{Kind: runner.JobStarted}, heard{Kind: runner.JobEnded, Result: runner.ResultCanceled})
		s.exits(code)
		s.wantReason(want)
	}
}

func TestJobThatArrivesTooLateIsNamedAndEarnsAnotherRemoval(t *testing.T) {
	s := listening(t, nil)
	s.send(stopAsked{}, withdrawn{failure: "timed out"}, heard{Kind: runner.JobStarted, TooLate: true})
	s.pass(25 * time.Second)
	s.exits(143)
	s.send(finished{})
	s.wantReason(JobInterrupted)
	if message := s.outcome.Error(); !strings.Contains(message, "arrived just as") || strings.Contains(message, "may still be registered") {
		t.Errorf("got %q, want the late arrival as the cause, and the earlier removal forgotten", message)
	}
}

func TestTerminationMessageIsOneBoundedLine(t *testing.T) {
	message := because(ListenerFailed, "Do this", "%s", strings.Repeat("é\n", 5000)).Error()
	if len(message) > 2048 || strings.Contains(message, "\n") || !strings.HasPrefix(message, "listener_failed: é") || !strings.HasSuffix(message, ". Do this.") {
		t.Errorf("got %d bytes: %q", len(message), message)
	}
}
