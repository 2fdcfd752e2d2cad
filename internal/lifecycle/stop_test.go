package lifecycle

import (
	"testing"
	"time"

	"github.com/runner-init/runner-init/health"
)

func TestJobThatArrivesTooLateIsNamed(t *testing.T) {
	s := listens(t)
	s.send(StopAsked{}, Deregistered{}, JobAcquired{})
	s.pass(25 * time.Second)
	s.wantSignals(TerminateListener)
	s.exits(ExitCrashed)
	s.wantOutcome(JobInterrupted, "arrived just as")
	if got := last[CleanUp](s).Registration; got != Remove {
		t.Errorf("got the fate %v, want another try at the removal", got)
	}
}

func TestStopWaitsForAMessageInHand(t *testing.T) {
	s := listens(t, supplied, grace(time.Hour))
	s.checked.MessageInHand = true
	s.send(StopAsked{})
	s.pass(time.Minute)
	s.send(JobAcquired{}, WorkerStarted{})
	s.pass(30 * time.Minute)
	s.wantSignals()
	s.send(JobFinished{WorkerResult: health.Succeeded})
	s.exits(ExitDone)
	s.wantOutcome(StopRequested)
}

func TestWaitForAJobOnItsWayEnds(t *testing.T) {
	for gracePeriod, wait := range map[time.Duration]time.Duration{time.Hour: 2 * time.Minute, time.Minute: 40 * time.Second} {
		s := listens(t, supplied, grace(gracePeriod))
		s.checked.MessageInHand = true
		s.send(StopAsked{})
		s.pass(wait - time.Second)
		s.wantSignals()
		s.pass(time.Second)
		s.wantSignals(TerminateListener)
	}
}

func TestRefusedRemovalIsRepeatedUntilTheJobComes(t *testing.T) {
	s := listens(t, grace(10*time.Minute))
	s.send(StopAsked{})
	for range 8 {
		s.send(Deregistered{Busy: true})
		s.pass(last[Deregister](s).After)
	}
	s.send(JobAcquired{}, WorkerStarted{})
	s.pass(5 * time.Minute)
	s.wantSignals()
}
