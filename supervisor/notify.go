package supervisor

import (
	"sync"

	"github.com/runner-init/runner-init/health"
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
	// "Failed" or "Canceled"; "Interrupted" if it was lost with the listener; or "Unknown".
	Result string
}

const maxBacklog = 256

// notifier calls an importer's callback from a goroutine of its own. The zero value has no callback.
type notifier struct {
	backlog chan Event
}

func (n *notifier) start(callback func(Event), background *sync.WaitGroup) {
	if callback == nil {
		return
	}
	n.backlog = make(chan Event, maxBacklog)
	background.Go(func() {
		for event := range n.backlog {
			callback(event)
		}
	})
}

// send never blocks. It drops the oldest event, since the newest says what is true now.
func (n *notifier) send(event Event, status health.Status) {
	if n.backlog == nil {
		return
	}
	if len(n.backlog) == maxBacklog {
		select {
		case <-n.backlog:
		default:
		}
	}
	event.Status = cloneStatus(status)
	n.backlog <- event
}

func (n *notifier) stop() {
	if n.backlog != nil {
		close(n.backlog)
	}
}
