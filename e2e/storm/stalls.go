//go:build linux

package main

import (
	"context"
	"sync"
	"time"
)

// stallMeter notices when the machine keeps processes waiting, so that no
// supervisor is blamed for time that it was not given.
type stallMeter struct {
	mu     sync.Mutex
	stalls []stall
}

type stall struct{ from, to time.Time }

func (m *stallMeter) watch(ctx context.Context) {
	const tick = 50 * time.Millisecond
	for due := time.Now().Add(tick); sleep(ctx, tick); due = time.Now().Add(tick) {
		if time.Since(due) > tick {
			m.mu.Lock()
			m.stalls = append(m.stalls, stall{due, time.Now()})
			m.mu.Unlock()
		}
	}
}

// worst returns the longest stall that touches a span of time.
func (m *stallMeter) worst(from, to time.Time) (longest time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.stalls {
		if s.to.After(from) && s.from.Before(to) {
			longest = max(longest, s.to.Sub(s.from))
		}
	}
	return longest
}
