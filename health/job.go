package health

import (
	"strings"
	"time"
)

// Job is a job that runs, or has run. Its text comes from the workflow, and the
// job could have altered it: each field is one bounded line, but is not to be trusted.
type Job struct {
	Name    string    `json:"name,omitzero"`
	Started time.Time `json:"started"`
	Identity
	// Step is the step that runs. Once the job has ended, it is the first that failed, or else the last.
	Step string `json:"step,omitzero"`

	// These are set once the job has ended.
	Ended  time.Time `json:"ended,omitzero"`
	Result Result    `json:"result,omitzero"`
	Cause  Cause     `json:"cause,omitzero"`
	Usage  Usage     `json:"usage,omitzero"`
}

// Identity says where a job comes from. It is known a moment after the job's
// start, from the worker's log, and stays zero if that is in an unknown form.
type Identity struct {
	// ID is the number at the end of URL, which is the job's page.
	ID  int64  `json:"id,omitzero"`
	URL string `json:"url,omitzero"`
	// Repository is "owner/name".
	Repository string `json:"repository,omitzero"`
	Workflow   string `json:"workflow,omitzero"`
	RunID      int64  `json:"run_id,omitzero"`
	RunAttempt int64  `json:"run_attempt,omitzero"`
	Actor      string `json:"actor,omitzero"`
	// Event is what triggered the run, such as "push".
	Event string `json:"event,omitzero"`
	Ref   string `json:"ref,omitzero"`
	SHA   string `json:"sha,omitzero"`
}

// Usage is what the runner's cgroup used from a job's start to its end, the
// listener and the worker included. A figure that could not be read is nil.
type Usage struct {
	CPUSeconds          *float64 `json:"cpu_seconds,omitzero"`
	CPUThrottledSeconds *float64 `json:"cpu_throttled_seconds,omitzero"`
	// MemoryPeakBytes leaves out the cache that the kernel can reclaim.
	MemoryPeakBytes *uint64 `json:"memory_peak_bytes,omitzero"`
	// MemoryLimitBytes is also nil where there is no limit.
	MemoryLimitBytes *uint64 `json:"memory_limit_bytes,omitzero"`
	// OOMKills counts the processes that the kernel or the memory guard killed for memory.
	OOMKills *uint64 `json:"oom_kills,omitzero"`
	// DiskMinFreeBytes is the least that the work folder had free.
	DiskMinFreeBytes *uint64 `json:"disk_min_free_bytes,omitzero"`
}

// Clone returns a copy that shares no memory with j. That of nil is nil.
func (j *Job) Clone() *Job {
	if j == nil {
		return nil
	}
	job, u := *j, j.Usage
	job.Usage = Usage{
		clone(u.CPUSeconds), clone(u.CPUThrottledSeconds),
		clone(u.MemoryPeakBytes), clone(u.MemoryLimitBytes), clone(u.OOMKills), clone(u.DiskMinFreeBytes),
	}
	return &job
}

func clone[T any](figure *T) *T {
	if figure == nil {
		return nil
	}
	return new(*figure)
}

// Result is how a job ended.
type Result string

// The results of a job.
const (
	Succeeded           Result = "succeeded"
	SucceededWithIssues Result = "succeeded_with_issues"
	Failed              Result = "failed"
	Skipped             Result = "skipped"
	// Canceled means that GitHub cancelled the job, and Abandoned that GitHub gave it up.
	Canceled  Result = "canceled"
	Abandoned Result = "abandoned"
	// Unknown is a result for which the runner has a word that this package does not know.
	Unknown Result = "unknown"
	// Interrupted means that the job got no result: a stop cut it short, or it was lost with the runner.
	Interrupted Result = "interrupted"
)

// Results lists every result.
func Results() []Result {
	return []Result{Succeeded, SucceededWithIssues, Failed, Skipped, Canceled, Abandoned, Unknown, Interrupted}
}

// Word returns the result as the runner spells it, such as "SucceededWithIssues".
func (r Result) Word() string {
	var word strings.Builder
	for part := range strings.FieldsFuncSeq(string(r), func(c rune) bool { return c == '_' }) {
		word.WriteString(strings.ToUpper(part[:1]) + part[1:])
	}
	return word.String()
}

// Cause is the fault in the runner's surroundings that ended a job.
type Cause string

// The causes of a job's end.
const (
	// CauseOutOfMemory means that the kernel or the memory guard killed a process for memory.
	CauseOutOfMemory Cause = "out_of_memory"
	// CauseDiskFull means that the work folder or the runner's home ran out of space or inodes.
	CauseDiskFull Cause = "disk_full"
	// CauseProcessLimit means that the kernel refused a new process or thread.
	CauseProcessLimit Cause = "process_limit"
	// CauseStopped means that the runner was stopped, and could not wait for the job.
	CauseStopped Cause = "stopped"
	// CauseWorkerDied means that the runner's own process for the job crashed or was killed.
	CauseWorkerDied Cause = "worker_died"
	// CauseRegistrationLost means that the runner was removed on GitHub.
	CauseRegistrationLost Cause = "registration_lost"
	// CauseStuck means that the runner did not start or end the job in time.
	CauseStuck Cause = "stuck"
)

// Causes lists every cause.
func Causes() []Cause {
	return []Cause{CauseOutOfMemory, CauseDiskFull, CauseProcessLimit, CauseStopped, CauseWorkerDied, CauseRegistrationLost, CauseStuck}
}
