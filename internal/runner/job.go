package runner

import (
	"slices"
	"strings"
	"time"

	"github.com/runner-init/runner-init/internal/proc"
)

const workerName = "Runner.Worker"

const (
	// workerWait bounds the time from "Running job" to the worker, which starts
	// only once GitHub has confirmed the job.
	workerWait = time.Minute
	// resultWait bounds the time between the end of a worker and the line with its result.
	resultWait = 3 * time.Second

	// How often to look for a worker that is expected, at one that runs, and for one that is not expected.
	expectedInterval = 50 * time.Millisecond
	runningInterval  = time.Second
	idleInterval     = 5 * time.Second

	// maxEchoes bounds how many forged lines of one job are remembered.
	maxEchoes = 256
)

// workers is the view of the process table that a [jobTracker] needs.
type workers interface {
	// find returns a function that reports whether the worker that runs now still does.
	find() (alive func() bool, ok bool)
	// reapedMark changes when the listener has seen a child to its end.
	reapedMark() int64
}

// childrenOf is the workers of the listener with this process id.
type childrenOf int

func (c childrenOf) find() (func() bool, bool) {
	worker, err := proc.FindChild(int(c), workerName)
	return worker.Alive, err == nil
}

func (c childrenOf) reapedMark() int64 {
	info, _ := proc.Inspect(int(c))
	return info.ReapedMark()
}

// jobTracker decides when jobs start and end. A job's name is printed unescaped
// and can forge any line, so it is the worker process that ends a job.
type jobTracker struct {
	workers workers
	emit    func(Event)

	job *job // Nil between jobs.
	// idleMark is the reaped mark from before the job.
	idleMark int64
	// echoes are the lines that the job's name forged at its start. The name is
	// printed again at its end, and so are they.
	echoes []string
}

type job struct {
	announced bool
	// alive is nil until the worker has been seen.
	alive func() bool
	// result is set by a completion line that came while no worker was in sight.
	result Result
	// giveUp is when to stop waiting for the worker to appear, or for its result.
	giveUp time.Time
}

// onLine takes a recognised line of stdout, and passes on those that are real.
func (t *jobTracker) onLine(now time.Time, line string, event Event) {
	if t.job != nil {
		t.look(now)
	}
	switch {
	case t.job == nil:
		t.onLineBetweenJobs(now, line, event)
	case event.Kind == JobEnded:
		t.onResult(now, event.Result)
	case event.Kind == JobStarted && !t.job.announced:
		t.job.announced = true
		t.emit(Event{Kind: JobNamed, Text: event.Text})
	case event.Kind == JobStarted && t.workerIsGone():
		t.end(ResultUnknown)
		t.onLineBetweenJobs(now, line, event)
	case len(t.echoes) < maxEchoes:
		t.echoes = append(t.echoes, line)
	}
}

func (t *jobTracker) onLineBetweenJobs(now time.Time, line string, event Event) {
	if i := slices.IndexFunc(t.echoes, func(echo string) bool { return strings.HasPrefix(line, echo) }); i >= 0 {
		t.echoes = t.echoes[i+1:]
		return
	}
	switch event.Kind {
	case JobStarted:
		t.start(&job{announced: true, giveUp: now.Add(workerWait)}, event.Text)
	case JobEnded:
	case Listening:
		t.idleMark = t.workers.reapedMark()
		t.emit(event)
	default:
		t.emit(event)
	}
}

func (t *jobTracker) onResult(now time.Time, result Result) {
	switch {
	case t.workerIsGone():
		t.end(result)
	case t.job.alive == nil:
		// Either the line is forged and the worker is about to start, or the worker came and went unseen.
		if t.job.result != "" {
			result = ResultUnknown // Only one of the two can be real.
		}
		t.job.result, t.job.giveUp = result, now.Add(resultWait)
	}
}

// workerIsGone reports whether the job has had a worker, and has none now.
func (t *jobTracker) workerIsGone() bool {
	if t.job.alive != nil {
		return !t.job.alive()
	}
	return t.workers.reapedMark() != t.idleMark
}

// look brings the tracker up to date with the process table.
func (t *jobTracker) look(now time.Time) {
	if t.job == nil || t.job.alive == nil {
		if alive, ok := t.workers.find(); ok && t.job == nil {
			t.start(&job{alive: alive}, "")
		} else if ok {
			*t.job = job{announced: true, alive: alive}
		}
	}
	switch j := t.job; {
	case j == nil:
	case j.giveUp.IsZero():
		if !j.alive() {
			j.giveUp = now.Add(resultWait)
		}
	case now.Before(j.giveUp):
	case j.result != "":
		t.end(j.result)
	case t.workerIsGone():
		t.end(ResultUnknown)
	default:
		t.job = nil
		t.emit(Event{Kind: JobAbandoned})
	}
}

// interval returns how soon to look again.
func (t *jobTracker) interval() time.Duration {
	switch {
	case t.job == nil:
		return idleInterval
	case t.job.giveUp.IsZero():
		return runningInterval
	default:
		return expectedInterval
	}
}

// onExit ends the job if the listener saw it through, which only an orderly exit shows.
func (t *jobTracker) onExit(exit proc.Exit, terminated bool) {
	switch {
	case t.job == nil || !ExitedInOrder(exit, terminated):
	case t.job.result != "":
		t.end(t.job.result)
	case t.job.alive != nil && !t.job.alive():
		t.end(ResultUnknown)
	}
}

func (t *jobTracker) start(j *job, name string) {
	t.job, t.echoes = j, nil
	t.emit(Event{Kind: JobStarted, Text: name})
}

func (t *jobTracker) end(result Result) {
	t.job, t.idleMark = nil, t.workers.reapedMark()
	t.emit(Event{Kind: JobEnded, Result: result})
}
