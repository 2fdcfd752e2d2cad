package fleet

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/tidy"
)

// maxField bounds each text of a job in the log.
const maxField = 256

// reports turns what one pod's [history] learns into metrics, log lines and Events.
type reports struct {
	*term
	pod *pod
	// These are far more than a real pod uses. What a forged status adds beyond them is dropped.
	counts, events *rate.Limiter
}

func newReports(term *term, p *pod) reports {
	return reports{term, p, rate.NewLimiter(1, 60), rate.NewLimiter(rate.Every(30*time.Second), 20)}
}

func (r reports) becameReady(after time.Duration) {
	observe(r.metrics.timeToReady, after.Seconds(), time.Hour.Seconds())
}

func (r reports) jobEnded(job health.Job) {
	if !r.counts.Allow() {
		return
	}
	job.Result, job.Cause = oneOf(job.Result, health.Results(), health.Unknown), oneOf(job.Cause, health.Causes(), "")
	job.URL = webAddress(job.URL)
	r.metrics.countJob(job)
	r.logJob(job)
	if job.Cause != "" {
		r.warn(string(job.Cause), momentOf(job.Started), withURL(describe(job), job.URL))
	}
}

func (r reports) exited(e exit, at moment, url string) {
	if !r.counts.Allow() {
		return
	}
	r.metrics.exits.WithLabelValues(string(e.reason)).Inc()
	if e.isFailure() {
		r.log.Warn("runner failed", "pod", r.pod.Name, "reason", e.reason, "text", e.message)
		r.warn(string(e.reason), at, withURL(e.message, url))
	}
}

func (r reports) warn(reason string, at moment, message string) {
	if r.events.Allow() {
		r.recordEvent(r.pod, health.Result(reason).Word(), at, message)
	}
}

func withURL(message, url string) string {
	if url == "" || strings.Contains(message, url) {
		return message
	}
	return message + " Job: " + url
}

// describe says what a job's cause means, and what to do.
func describe(job health.Job) string {
	what := map[health.Cause]string{
		health.CauseOutOfMemory:      "ran out of memory. Raise the container's memory limit.",
		health.CauseDiskFull:         "ran out of disk space. Give the work folder more room.",
		health.CauseProcessLimit:     "reached the limit on processes. Raise the kubelet's podPidsLimit.",
		health.CauseStopped:          "was cut short, because its pod was stopped. Run it again.",
		health.CauseWorkerDied:       "lost its worker process. Run it again.",
		health.CauseRegistrationLost: "lost its runner's registration. Find out what removes runners.",
		health.CauseStuck:            "did not end when it was cancelled, and was killed.",
	}[job.Cause]
	name := ""
	if job.Name != "" {
		name = `"` + tidy.Line(job.Name, maxField) + `" `
	}
	return string(job.Cause) + ": the job " + name + cmp.Or(what, "failed for that cause.")
}

// logJob writes a job's line, with the fields of the status flat. Those that are not known are left out.
func (r reports) logJob(job health.Job) {
	var fields map[string]json.RawMessage
	for _, text := range []*string{&job.Name, &job.Step, &job.Repository, &job.Workflow, &job.Actor, &job.Event, &job.Ref, &job.SHA} {
		*text = tidy.Line(*text, maxField)
	}
	encoded, _ := json.Marshal(struct {
		Pod     string    `json:"pod"`
		Started time.Time `json:"started,omitzero"`
		health.Job
		health.Usage
	}{r.pod.Name, job.Started, job, job.Usage})
	_ = json.Unmarshal(encoded, &fields) // A forged time that does not encode leaves the line bare.
	delete(fields, "usage")
	line := r.log
	for name, value := range fields {
		line = line.With(name, value)
	}
	line.Info("job ended")
}
