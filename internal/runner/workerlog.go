package runner

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/tidy"
)

// maxWorkerRecords bounds the workers whose logs are read before the listener's account of their jobs.
const maxWorkerRecords = 16

// workerLog is what the logs of the latest workers say, oldest first.
type workerLog []*workerRecord

// workerRecord is what one worker has logged.
type workerRecord struct {
	jobID string
	// cutShort means that it was told to cancel the job.
	cutShort bool
	// stepsEnded is set each time that it shows itself near its report, until that is passed on.
	stepsEnded bool
	// cleanedUp means that it has killed what the job left running, and reported that GitHub has the result.
	cleanedUp, reported bool
	// reportFailed means that its latest try to tell GitHub the result failed.
	reportFailed bool
	// result is the one that the job came to by itself.
	result health.Result

	// message is set while the job message is being read, and identified once it has been.
	message    *jobMessage
	identified *lifecycle.JobIdentified
	// nextStep may yet be skipped. step is the latest that began, and failedStep the first that did not succeed.
	nextStep, step, failedStep string
}

func (w *workerLog) onEntry(entry logEntry) {
	record := w.of("")
	if record.message != nil {
		record.message, record.identified = nil, new(record.message.result())
	}
	id, hasID := strings.CutPrefix(entry.text, "Job ID ")
	switch hasID = hasID && entry.source == "JobRunner"; {
	case entry.source == "Worker" && entry.text == "Job message:":
		w.add(&workerRecord{message: new(jobMessage)})
	case hasID && record.identified != nil && record.jobID == "":
		record.jobID = id
	case hasID:
		w.add(&workerRecord{jobID: id})
	case entry.source == "StepsRunner":
		record.onStepEntry(entry.text)
	case entry.text == "Cancellation/Shutdown message received.":
		record.cutShort = true
	case entry.text == "Finalize job.", strings.HasPrefix(entry.text, "Raising job completed"):
		record.stepsEnded = true
	case entry.text == "Job completed.":
		record.reported, record.reportFailed = true, false
	case strings.HasPrefix(entry.text, "Catch exception while attempting to complete job"):
		record.reportFailed = true
	case strings.HasPrefix(entry.text, "Finished POST") && strings.Contains(entry.text, "/completejob with status code 2"):
		record.reportFailed = false // A worker that was told to cancel logs no "Job completed."
	case strings.HasPrefix(entry.text, "Job result after all job steps finish: "):
		record.cleanedUp = true
		// A job that succeeded did so whatever came after its last step.
		if result := resultAfter(entry.text, ": "); !record.cutShort || result == health.Succeeded {
			record.result = result
		}
	}
}

// onMore takes a further line of the latest entry.
func (w *workerLog) onMore(line []byte, size int64) {
	if n := len(*w); n > 0 && (*w)[n-1].message != nil {
		(*w)[n-1].message.add(line, size)
	}
}

func (r *workerRecord) onStepEntry(text string) {
	name, isNext := strings.CutPrefix(text, "Processing step: DisplayName='")
	switch {
	case isNext:
		r.nextStep = tidy.Line(strings.TrimSuffix(name, "'"), maxField)
	case text == "Starting the step.":
		r.step = r.nextStep
	case text == "Step result: Canceled", text == "Update job result with current step result 'Failed'.":
		r.failedStep = cmp.Or(r.failedStep, r.step)
	}
}

func (w *workerLog) add(record *workerRecord) {
	*w = append((*w)[max(len(*w)-maxWorkerRecords, 0):], record)
}

// of returns the record of a job, which may be empty. Without an id it is the latest.
func (w workerLog) of(jobID string) *workerRecord {
	for _, record := range slices.Backward(w) {
		if jobID == "" || record.jobID == jobID {
			return record
		}
	}
	return new(workerRecord)
}

// forget drops a record, and those before it.
func (w *workerLog) forget(record *workerRecord) { *w = (*w)[slices.Index(*w, record)+1:] }
