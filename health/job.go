package health

import (
	"strings"
	"time"
)

// Job is a job that runs, or has run. Its text comes from the workflow, so treat it as untrusted.
type Job struct {
	Name    string    `json:"name,omitzero"`
	Started time.Time `json:"started"`

	// These are set once the job has ended.
	Ended  time.Time `json:"ended,omitzero"`
	Result Result    `json:"result,omitzero"`
	Cause  Cause     `json:"cause,omitzero"`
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
	CauseOutOfMemory      Cause = "out_of_memory"
	CauseStopped          Cause = "stopped"
	CauseWorkerDied       Cause = "worker_died"
	CauseRegistrationLost Cause = "registration_lost"
	CauseStuck            Cause = "stuck"
)
