package runner

import (
	"slices"
	"strings"

	"github.com/runner-init/runner-init/health"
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
	// result is the one that the job came to by itself.
	result health.Result
}

func (w *workerLog) onEntry(entry logEntry) {
	if id, ok := strings.CutPrefix(entry.text, "Job ID "); ok && entry.source == "JobRunner" {
		*w = append((*w)[max(len(*w)-maxWorkerRecords, 0):], &workerRecord{jobID: id})
	}
	record := w.of("")
	switch {
	case entry.text == "Cancellation/Shutdown message received.":
		record.cutShort = true
	case entry.text == "Finalize job.", strings.HasPrefix(entry.text, "Raising job completed"):
		record.stepsEnded = true
	case entry.text == "Job completed.":
		record.reported = true
	case strings.HasPrefix(entry.text, "Job result after all job steps finish: "):
		record.cleanedUp = true
		// A job that succeeded did so whatever came after its last step.
		if result := resultAfter(entry.text, ": "); !record.cutShort || result == health.Succeeded {
			record.result = result
		}
	}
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
