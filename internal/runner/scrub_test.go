package runner

import (
	"os"
	"strings"
	"testing"
)

const (
	briefEntry   = "[2026-01-02 15:04:05Z INFO Worker] Job message:\n {\n }\n"
	verboseEntry = "[2026-01-02 15:04:05Z VERB JobServerQueue] Enqueue web console line queue: secret\nmore of it\n"
)

func (r *rig) wantContent(log *os.File, want string) {
	r.Helper()
	if got, err := os.ReadFile(log.Name()); string(got) != want {
		r.Errorf("got %.200q, %v, want %q", got, err, want)
	}
}

func TestJobsOutputIsOutOfEachPageOfItsLogWhenItEnds(t *testing.T) {
	r := newRig(t)
	long := strings.Replace(verboseEntry, "secret", strings.Repeat(briefEntry[:35], 1000), 1)
	r.write(r.workerLog, verboseEntry+briefEntry+long+briefEntry)
	r.prints("Running job: a")

	r.workerTail.next = r.workerTail.next.Add(-nameLag) // So that the next page's name is not in the future.
	page := r.create(r.workerTail, 0)
	r.write(page, briefEntry+verboseEntry)
	r.workerTail.isOwn = func(name string) bool { return name != r.workerTail.name && strings.HasSuffix(page.Name(), name) }
	r.workerExits()
	r.prints("Job a completed with result: Succeeded")
	r.wantContent(r.workerLog, briefEntry+briefEntry)
	r.wantContent(page, briefEntry)
}

func TestOutputOfAJobThatOutlivedItsSupervisorIsRemovedAtTheNextLaunch(t *testing.T) {
	r := newRig(t)
	r.write(r.workerLog, briefEntry+verboseEntry)
	scrubLatestLog(diagOf(r.home))
	r.wantContent(r.workerLog, briefEntry)
}

func TestScrubSkipsNothingThatTheNextWorkerHasAddedToTheSameLog(t *testing.T) {
	r := newRig(t)
	r.write(r.workerLog, verboseEntry)
	r.workerTail.read()
	r.logs(r.workerLog, "JobRunner] Job ID next")
	r.workerTail.scrub()
	if r.workerTail.read(); r.workers.of("").jobID != "next" {
		t.Error("the next worker's entry was not read")
	}
	r.wantContent(r.workerLog, strings.Repeat("\n", len(verboseEntry))+"[2026-01-02 15:04:05Z INFO JobRunner] Job ID next\n")
}
