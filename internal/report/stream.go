// Package report tells the world what the life cycle does. Each kind of report
// is a subscriber to one ordered stream of changes.
package report

import (
	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
)

// Subscriber is told of each change, with the status just after it. It must not block.
type Subscriber func(health.Status, lifecycle.Change)

// Stream passes on what one goroutine publishes.
type Stream struct {
	// Feed gets every status, also where no change goes with it.
	Feed        health.Feed
	subscribers []Subscriber
}

// Subscribe adds subscribers. It comes before the first change is published.
func (s *Stream) Subscribe(subscribers ...Subscriber) {
	s.subscribers = append(s.subscribers, subscribers...)
}

// Publish reports one step of the life cycle.
func (s *Stream) Publish(status health.Status, changes ...lifecycle.Change) {
	s.Feed.Publish(status)
	for _, change := range changes {
		for _, subscriber := range s.subscribers {
			subscriber(status, change)
		}
	}
}
