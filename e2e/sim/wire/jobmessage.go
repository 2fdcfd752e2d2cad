package wire

import "encoding/json"

// JobMessage is a job as acquirejob returns it, in the order in which the worker logs it.
type JobMessage struct {
	Steps       []ScriptStep        `json:"steps"`
	Variables   map[string]Variable `json:"variables"`
	MessageType MessageType         `json:"messageType"`
	Plan        Plan                `json:"plan"`
	Timeline    struct {
		ID string `json:"id"`
	} `json:"timeline"`
	JobID       string `json:"jobId"`
	DisplayName string `json:"jobDisplayName"`
	JobName     string `json:"jobName"`
	RequestID   int    `json:"requestId"`
	Resources   struct {
		Endpoints [1]Connection `json:"endpoints"`
	} `json:"resources"`
	Context map[string]Dictionary `json:"contextData"`

	// Script is the job in the stand-in's terms. The real runner ignores it.
	Script *Assignment `json:"script,omitempty"`
}

// Plan names the workflow run that a job belongs to.
type Plan struct {
	Type    string `json:"planType"`
	Version int    `json:"version"`
	ID      string `json:"planId"`
}

// Variable is the value of a job's variable.
type Variable struct {
	Value string `json:"value"`
}

// Connection is where a job is renewed and reported, and the token to do it with.
type Connection struct {
	Name          string `json:"name"`
	URL           string `json:"url"`
	Authorization struct {
		Parameters struct{ AccessToken string } `json:"parameters"`
		Scheme     string                       `json:"scheme"`
	} `json:"authorization"`
}

// ScriptStep is a workflow's run step.
type ScriptStep struct {
	Type      string `json:"type"`
	Reference struct {
		Type string `json:"type"`
	} `json:"reference"`
	ContextName string `json:"contextName"`
	Inputs      struct {
		Type int      `json:"type"`
		Map  [1]Input `json:"map"`
	} `json:"inputs"`
	Condition string `json:"condition"`
	ID        string `json:"id"`
	Name      string `json:"name"`
}

// Input is one input of a step.
type Input struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// Mapping is the type number of a [Dictionary], and of a step's inputs.
const Mapping = 2

// Dictionary is an expression context, such as github.
type Dictionary struct {
	Type    int     `json:"t"`
	Entries []Entry `json:"d,omitempty"`
}

// Entry is one value of a [Dictionary].
type Entry struct {
	Key   string          `json:"k"`
	Value json.RawMessage `json:"v"`
}

// Conclusion is how a job or a step ended, as GitHub is told.
type Conclusion string

// The conclusions.
const (
	ConcludedSucceeded Conclusion = "succeeded"
	ConcludedFailed    Conclusion = "failed"
	ConcludedCanceled  Conclusion = "canceled"
	ConcludedSkipped   Conclusion = "skipped"
)

// Report is what completejob is sent: by the worker, or by the listener for a worker that died.
type Report struct {
	JobID       string       `json:"jobId"`
	Conclusion  Conclusion   `json:"conclusion"`
	Steps       []StepResult `json:"stepResults,omitempty"`
	Annotations []Annotation `json:"annotations,omitempty"` // of the job itself
}

// StepResult is one step in a [Report].
type StepResult struct {
	Name        string       `json:"name"`
	Conclusion  Conclusion   `json:"conclusion"`
	Annotations []Annotation `json:"annotations,omitempty"`
}

// Annotation is a message that GitHub shows beside a job.
type Annotation struct {
	Level   string `json:"level"` // notice, warning or failure
	Title   string `json:"title,omitempty"`
	Message string `json:"message"`
}

// AllAnnotations returns those of each step in turn, and then the job's own. A nil report has none.
func (r *Report) AllAnnotations() []Annotation {
	if r == nil {
		return nil
	}
	var all []Annotation
	for _, step := range r.Steps {
		all = append(all, step.Annotations...)
	}
	return append(all, r.Annotations...)
}
