package runner

import (
	"cmp"
	"time"

	"github.com/runner-init/runner-init/internal/lifecycle"
)

const (
	// identifyLimit is how long a worker gets to log its job message, which takes it half a second.
	identifyLimit = time.Minute
	// identifyInterval is how often its log is read until then.
	identifyInterval = 100 * time.Millisecond
)

var noJobMessage = lifecycle.JobIdentified{Problem: "the worker's log in " + DiagFolder + " has no job message"}

// describeJob passes on what is new in the worker's log about the present job.
func (o *observer) describeJob(now time.Time) {
	j, record := o.job, o.workers.of(o.job.id)
	if j.worker != nil && j.identifyBy.IsZero() {
		j.identifyBy = now.Add(identifyLimit)
	}
	if record.identified != nil || record.jobID != "" || j.worker != nil && now.After(j.identifyBy) {
		o.identify(*cmp.Or(record.identified, &noJobMessage))
	}
	o.nameStep(record.step)
}

// describeEndedJob is the last word, so that every job has been identified or not before it is settled.
func (o *observer) describeEndedJob(record *workerRecord) {
	if record.identified != nil || o.job.worker != nil {
		o.identify(*cmp.Or(record.identified, &noJobMessage))
	} else {
		o.identify(lifecycle.JobIdentified{})
	}
	o.nameStep(cmp.Or(record.failedStep, record.step))
}

func (o *observer) identify(identified lifecycle.JobIdentified) {
	if !o.job.identified {
		o.job.identified = true
		o.emit(identified)
	}
}

func (o *observer) nameStep(name string) {
	if name != "" && name != o.job.step {
		o.job.step = name
		o.emit(lifecycle.StepNamed{Name: name})
	}
}
