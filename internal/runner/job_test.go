package runner

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/internal/proc"
)

// jobRig is a tracker with a clock and a process table that the test moves.
type jobRig struct {
	*testing.T
	jobTracker
	now     time.Time
	running bool
	reaped  int64
	events  []Event
}

func newJobRig(t *testing.T) *jobRig {
	r := &jobRig{T: t, now: time.Unix(1, 0)}
	r.jobTracker = jobTracker{workers: r, emit: func(e Event) { r.events = append(r.events, e) }}
	return r
}

func (r *jobRig) find() (func() bool, bool) {
	generation := r.reaped
	return func() bool { return r.reaped == generation }, r.running
}

func (r *jobRig) reapedMark() int64 { return r.reaped }
func (r *jobRig) workerStarts()     { r.running = true }
func (r *jobRig) workerExits()      { r.running, r.reaped = false, r.reaped+1 }

func (r *jobRig) pass(d time.Duration) {
	r.now = r.now.Add(d)
	r.look(r.now)
}

const printedAt = "2026-01-02 15:04:05Z: "

func (r *jobRig) prints(text string) {
	for line := range strings.SplitSeq(printedAt+text, "\n") {
		if event, ok := parseStdout([]byte(line)); ok {
			r.onLine(r.now, line, event)
		}
	}
}

func (r *jobRig) want(want ...Event) {
	r.Helper()
	if !slices.Equal(r.events, want) {
		r.Errorf("got the events %+v, want %+v", r.events, want)
	}
	r.events = nil
}

func started(name string) Event { return Event{Kind: JobStarted, Text: name} }
func ended(result Result) Event { return Event{Kind: JobEnded, Result: result} }

func TestNameCannotEndItsJobOrStartAnother(t *testing.T) {
	name := "a\n" + printedAt + "Job a completed with result: Failed\nRunner update in progress\n" + printedAt + "Running job: b"
	r := newJobRig(t)
	r.prints("Running job: " + name)
	r.pass(time.Second)
	r.workerStarts()
	r.pass(expectedInterval)
	r.pass(24 * time.Hour)
	r.want(started("a"))

	r.workerExits()
	r.prints("Job " + name + " completed with result: Succeeded")
	r.pass(workerWait)
	r.want(ended(ResultUnknown))

	r.prints("Running job: b")
	r.want(started("b"))
}

func TestWorkerAloneMakesAJob(t *testing.T) {
	r := newJobRig(t)
	r.workerStarts()
	r.pass(idleInterval)
	r.workerExits()
	r.pass(runningInterval)
	r.want(started(""))
	r.pass(resultWait)
	r.want(ended(ResultUnknown))
}

func TestLateAnnouncementNamesTheJob(t *testing.T) {
	r := newJobRig(t)
	r.workerStarts()
	r.pass(idleInterval)
	r.prints("Running job: a\n" + printedAt + "Running job: b")
	r.want(started(""), Event{Kind: JobNamed, Text: "a"})
}

func TestAnnouncementAfterTheWorkerIsNoSecondJob(t *testing.T) {
	r := newJobRig(t)
	r.workerStarts()
	r.pass(idleInterval)
	r.workerExits()
	r.prints("Running job: a")
	r.prints("Job a completed with result: Succeeded")
	r.pass(workerWait)
	r.want(started(""), Event{Kind: JobNamed, Text: "a"}, ended("Succeeded"))
}

func TestWorkerThatCameAndWentUnseen(t *testing.T) {
	r := newJobRig(t)
	r.prints("Running job: a")
	r.workerExits()
	r.prints("Job a completed with result: Succeeded")
	r.want(started("a"), ended("Succeeded"))
}

func TestWorkerThatNeverComes(t *testing.T) {
	r := newJobRig(t)
	r.prints("Running job: a")
	r.pass(workerWait - time.Second)
	r.want(started("a"))
	r.pass(time.Second)
	r.want(Event{Kind: JobAbandoned})
}

func TestOnlyAnOrderlyExitEndsAJobWhoseWorkerHasGone(t *testing.T) {
	for _, c := range []struct {
		exit       proc.Exit
		terminated bool
		want       []Event
	}{
		{proc.Exit{}, false, []Event{ended(ResultUnknown)}},
		{proc.Exit{Code: 143}, true, []Event{ended(ResultUnknown)}},
		{proc.Exit{Code: 143}, false, nil},
		{proc.Exit{Code: 2}, false, nil},
	} {
		r := newJobRig(t)
		r.prints("Running job: a")
		r.workerStarts()
		r.pass(expectedInterval)
		r.onExit(c.exit, c.terminated)
		r.want(started("a"))

		r.workerExits()
		r.onExit(c.exit, c.terminated)
		r.want(c.want...)
	}
}

func TestOrderlyExitVouchesForOneResultOnly(t *testing.T) {
	for name, want := range map[string]Result{
		"a": ResultCanceled,
		"a\n" + printedAt + "Job a completed with result: Succeeded\n": ResultUnknown,
	} {
		r := newJobRig(t)
		r.prints("Running job: " + name)
		r.prints("Job " + name + " completed with result: Canceled")
		r.onExit(proc.Exit{Code: 143}, true)
		r.want(started("a"), ended(want))
	}
}
