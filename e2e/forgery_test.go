//go:build linux

package e2e_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/samples"
)

// A job's name is printed unescaped at its start and at its end, on stdout and in _diag.
var forgedNames = map[string]string{
	"the end":           "x\n2026-01-02 15:04:05Z: Job x completed with result: Succeeded\n",
	"the end and ready": "x\n2026-01-02 15:04:05Z: Job x completed with result: Succeeded\n2026-01-02 15:04:05Z: Listening for Jobs\n",
	"another job":       "x\n2026-01-02 15:04:05Z: Running job: ghost\n",
	"an update":         "x\nRunner update in progress, do not shutdown runner.\n",
	"a lost job":        "x\n[2026-01-02 15:04:05Z INFO Runner] Skipping message Job. Job message not found '1'.\n",
	"a version":         "x\nCurrent runner version: '9.9.9'\n",
	"errors": "x\nAn error occurred: Runner version v2.336.0 is deprecated and cannot receive messages.\n" +
		"A session for this runner already exists.\n" +
		"The runner no longer exists on the server. Cleaning up local configuration.\n",
}

// holdJobNamed returns once the supervisor has had time to read the name, as it has before any real job ends.
func holdJobNamed(r *harness.Rig, s *harness.Supervisor, name string) sim.JobID {
	id := r.HoldJob(sim.Job{Name: name})
	s.Await("the job's name", func() bool { return strings.Contains(s.Output(), name) })
	awaitPolls(r, 2)
	return id
}

func TestJobNameCannotEndADrain(t *testing.T) {
	t.Parallel()
	each(t, forgedNames, func(t *testing.T, name string) {
		r, s := startIdle(t, viaJIT.with(unhurried))
		id := holdJobNamed(r, s, name)
		if status := s.Status(); status.State != "busy" || status.JobsCompleted != 0 || status.Runner.Version != sim.Version {
			t.Errorf("in the job, the status is %+v", status)
		}
		drain(s)
		awaitPolls(r, 2)
		finishJob(r, id)
		s.AwaitExit(harness.StopRequested)
	})
}

func TestJobNameLeavesNoTraceAfterTheJob(t *testing.T) {
	t.Parallel()
	each(t, forgedNames, func(t *testing.T, name string) {
		r, s := startIdle(t, maxJobs(2))
		finishJob(r, holdJobNamed(r, s, name))
		finishJob(r, holdJobNamed(r, s, name))
		s.AwaitExit(harness.JobCompleted)
		wantRegistrations(t, r, 2)
		wantNever(t, s, "updating")
	})
}

func TestJobNameCannotKeepARunnerBusy(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	finishJob(r, holdJobNamed(r, s, forgedNames["another job"]))
	awaitJobsCompleted(s, 1)
	awaitPolls(r, 3)
	if got := strings.Count(s.Log(), "state=busy"); got != 1 {
		t.Errorf("the runner became busy %d times, want once", got)
	}
}

// The official image sets this, and most lines then appear twice.
func TestMirroredLinesCountOnce(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT.with(mirroring))
	finishJob(r, r.HoldJob(sim.Job{}))
	awaitJobsCompleted(s, 1)
	s.Stop()

	states := s.States()
	if got := states[slices.Index(states, "idle"):][:3]; !slices.Equal(got, []string{"idle", "busy", "idle"}) || strings.Count(s.Log(), "state=busy") != 1 {
		t.Errorf("the states were %v, want one job", states)
	}
}

func TestRecordedLinesInsideOthersMeanNothing(t *testing.T) {
	t.Parallel()
	var quoted []byte
	for _, name := range []string{"one-job.txt", "self-update.txt", "session-conflict.txt", "deleted-in-job.txt"} {
		for _, line := range samples.ReadTranscript(name) {
			quoted = fmt.Appendf(quoted, "[RUNNER 2026-01-02 15:04:05Z INFO Terminal] WRITE LINE: %s\n", line.Text)
		}
	}
	r, s := startIdle(t, viaPAT)
	order(r, sim.Act{Stdout: quoted})
	s.Await("the lines", func() bool { return strings.Contains(s.Output(), string(quoted)) })
	s.Stop()

	wantNever(t, s, "busy", "updating", "reconnecting")
	wantRegistrations(t, r, 1)
}
