package supervisor

import (
	"sync"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
)

// EventKind is what an [Event] tells of. Later releases may add kinds.
type EventKind string

// The kinds of [Event].
const (
	StateChanged EventKind = "state_changed"
	JobStarted   EventKind = "job_started"
	JobEnded     EventKind = "job_ended"
)

// Event is something that [Config.OnEvent] is told of.
type Event struct {
	Kind EventKind
	// Status is the status just after the event.
	Status health.Status
	// Job is the job's name, for the two kinds about jobs. It comes from the workflow, so treat it as untrusted.
	Job string
	// Result is how a job ended: the runner's own word, such as "Succeeded",
	// "Failed" or "Canceled"; "Interrupted" if it got no result; or "Unknown".
	Result string
	// Record is the job's record, for the same two kinds. At its end it is whole. At its
	// start it has only the name and the time; [Supervisor.Status] has the identity a moment later.
	Record *health.Job
}

const maxBacklog = 256

// eventQueue is the subscriber that calls [Config.OnEvent], from a goroutine of its own.
type eventQueue chan Event

func newEventQueue(callback func(Event), background *sync.WaitGroup) eventQueue {
	queue := make(eventQueue, maxBacklog)
	background.Go(func() {
		for event := range queue {
			if callback != nil {
				callback(event)
			}
		}
	})
	return queue
}

// add never blocks. It drops the oldest event, since the newest says what is true now.
func (q eventQueue) add(status health.Status, change lifecycle.Change) {
	var event Event
	switch change := change.(type) {
	case lifecycle.StateChanged:
		event = Event{Kind: StateChanged}
	case lifecycle.JobStarted:
		event = Event{Kind: JobStarted, Job: change.Job.Name, Record: change.Job.Clone()}
	case lifecycle.JobEnded:
		event = Event{Kind: JobEnded, Job: change.Job.Name, Result: change.Job.Result.Word(), Record: change.Job.Clone()}
	default:
		return
	}
	if len(q) == maxBacklog {
		select {
		case <-q:
		default:
		}
	}
	event.Status = cloneStatus(status)
	q <- event
}
