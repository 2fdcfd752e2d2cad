package lifecycle

import (
	"testing"
	"time"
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
