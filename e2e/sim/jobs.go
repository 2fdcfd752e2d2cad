package sim

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

type (
	// Job is work for a runner.
	Job = wire.Job
	// JobID numbers jobs from 1.
	JobID = wire.JobID
	// Findings is what a [Search] step could read.
	Findings = wire.Findings
)

// What can keep an assigned job from running; see [wire.Mishap].
const (
	Vanishes        = wire.Vanishes
	AlreadyAcquired = wire.AlreadyAcquired
	Withdrawn       = wire.Withdrawn
	NoWorker        = wire.NoWorker
)

// JobState is how far a job has come.
type JobState string

// The states of a job. The last five are final.
const (
	Queued    JobState = "queued"
	Assigned  JobState = "assigned"
	Running   JobState = "running"
	Succeeded JobState = "succeeded"
	Failed    JobState = "failed"
	Cancelled JobState = "cancelled" // by the user, a signal or the runner's deletion
	Lost      JobState = "lost"      // its listener died
	Skipped   JobState = "skipped"   // a mishap kept it from starting
)

// JobRecord is what became of a job.
type JobRecord struct {
	wire.Assignment
	State           JobState
	RunnerID        int64
	Listener        ProcessID
	Started, Ended  time.Time
	Holding         bool // the worker has reached a [Hold] step, so the steps before it are done
	Released        bool
	CancelledByUser bool
	Output          string    // of its [Shell] steps
	Findings        *Findings // nil until a [Search] step has run
}

// Queue offers a job to the first idle runner that fits it.
func (g *GitHub) Queue(job Job) JobID {
	defer g.change()()
	job.Name = cmp.Or(job.Name, "build")
	record := &JobRecord{Assignment: wire.Assignment{ID: JobID(len(g.jobs) + 1), Job: job}, State: Queued}
	g.jobs, g.queue = append(g.jobs, record), append(g.queue, record)
	g.mail.wake()
	return record.ID
}

// Release lets a job past its [Hold] step.
func (g *GitHub) Release(id JobID) {
	defer g.change()()
	g.jobs[id-1].Released = true
}

// Cancel cancels a job as its user would.
func (g *GitHub) Cancel(id JobID) {
	defer g.change()()
	job := g.jobs[id-1]
	job.CancelledByUser = true
	if i := slices.Index(g.queue, job); i >= 0 {
		g.queue = slices.Delete(g.queue, i, i+1)
		job.end(Cancelled)
	}
	g.mail.wake()
}

// Job returns the record of one job.
func (g *GitHub) Job(id JobID) JobRecord {
	g.mu.Lock()
	defer g.mu.Unlock()
	return *g.jobs[id-1]
}

// Jobs returns the records of all jobs, oldest first.
func (g *GitHub) Jobs() []JobRecord {
	g.mu.Lock()
	defer g.mu.Unlock()
	jobs := make([]JobRecord, len(g.jobs))
	for i, job := range g.jobs {
		jobs[i] = *job
	}
	return jobs
}

func (j *JobRecord) end(state JobState) { j.State, j.Ended = state, time.Now() }

// assign reports whether a runner has a job, after giving it one if it can.
func (g *GitHub) assign(r *runner) bool {
	if r.job != nil {
		return true
	}
	i := slices.IndexFunc(g.queue, r.fits)
	if i < 0 || r.spent {
		return false
	}
	r.job, r.Busy = g.queue[i], true
	r.job.State, r.job.RunnerID, r.job.Listener = Assigned, r.ID, r.session
	g.queue = slices.Delete(g.queue, i, i+1)
	return true
}

func (r *runner) fits(job *JobRecord) bool {
	lacks := func(want string) bool {
		return !slices.ContainsFunc(r.Labels, func(have string) bool { return strings.EqualFold(have, want) })
	}
	return (job.Runner == "" || job.Runner == r.Name) && !slices.ContainsFunc(job.Labels, lacks)
}

func (g *GitHub) requeueUnacquired(r *runner) {
	if job := r.job; job != nil && job.State == Assigned {
		job.State, job.RunnerID, job.Listener = Queued, 0, 0
		g.queue, r.job = slices.Insert(g.queue, 0, job), nil
	}
}

func (g *GitHub) acquireJob(req *request) answer {
	id, err := decode[JobID](req)
	if err != nil || g.jobs[id-1].Listener != req.call.Process {
		return notFound()
	}
	job := g.jobs[id-1]
	r := g.runners[job.RunnerID-1]
	if job.State != Assigned {
		return noContent() // the first answer was lost
	}
	r.spent = r.Ephemeral
	switch job.Mishap {
	case Vanishes, AlreadyAcquired:
		job.end(Skipped)
		r.job, r.Busy = nil, false
	case Withdrawn:
		g.finish(job, Skipped)
	default:
		job.State, job.Started = Running, time.Now()
		g.processes[job.Listener-1].job = job
	}
	return noContent()
}

func (g *GitHub) finish(job *JobRecord, state JobState) {
	job.end(state)
	if r := g.runners[job.RunnerID-1]; r.job == job {
		r.job, r.Busy = nil, false
		if r.Ephemeral {
			g.removeRunner(r, ByJob)
		}
	}
}
