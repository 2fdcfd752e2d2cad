// Package output keeps a reader that has stopped reading from stopping us.
package output

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// capacity bounds what waits, and as much again can be in the writer's hands.
	capacity = 128 << 10
	// stride is small enough that a slow reader still shows progress.
	stride = 32 << 10
	// patience is how long a reader may take nothing before it counts as gone.
	patience = 3 * time.Second
)

// Queue writes to a destination from a goroutine of its own, in bounded memory.
// Its writes never fail: what cannot be delivered is dropped and counted.
type Queue struct {
	destination io.Writer
	dropped     *atomic.Uint64

	mu       sync.Mutex
	waiting  []byte
	spare    []byte
	writing  bool
	lastMove time.Time
	// A flood waits thousands of times a second. These two, unlike a channel
	// and a timer for each wait, make no garbage of that.
	moved sync.Cond
	alarm *time.Timer
}

// NewQueue returns a queue that adds the bytes that it drops to dropped.
func NewQueue(destination io.Writer, dropped *atomic.Uint64) *Queue {
	q := &Queue{destination: destination, dropped: dropped}
	q.moved.L = &q.mu
	q.alarm = time.AfterFunc(patience, q.wake)
	q.alarm.Stop()
	return q
}

// Write waits for room for as long as the reader is still reading, so that a
// slow reader loses nothing.
func (q *Queue) Write(p []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for !q.fits(p) && q.awaitProgress() {
		continue
	}
	q.add(p)
	return len(p), nil
}

// Impatient returns a writer to the same queue that never waits.
func (q *Queue) Impatient() io.Writer { return impatient{q} }

type impatient struct{ *Queue }

func (q impatient) Write(p []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(p)
	return len(p), nil
}

// Flush waits until all is delivered, the reader counts as gone, or ctx ends.
func (q *Queue) Flush(ctx context.Context) {
	defer context.AfterFunc(ctx, q.wake)()
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.writing && ctx.Err() == nil && q.awaitProgress() {
		continue
	}
}

func (q *Queue) fits(p []byte) bool {
	return len(q.waiting) == 0 || len(q.waiting)+len(p) <= capacity
}

func (q *Queue) add(p []byte) {
	if !q.fits(p) {
		q.dropped.Add(uint64(len(p)))
		return
	}
	q.waiting = append(q.waiting, p...)
	if !q.writing {
		q.writing, q.lastMove = true, time.Now()
		go q.deliver()
	}
}

// awaitProgress releases the lock until something may have changed. It returns
// false, at once, if the reader counts as gone.
func (q *Queue) awaitProgress() bool {
	left := patience - time.Since(q.lastMove)
	if left <= 0 {
		return false
	}
	q.alarm.Reset(left)
	q.moved.Wait()
	return true
}

func (q *Queue) wake() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.moved.Broadcast()
}

func (q *Queue) progress() {
	q.lastMove = time.Now()
	q.alarm.Stop() // Whoever waits on sets it again.
	q.moved.Broadcast()
}

// deliver runs only while there is something to write, so an idle queue needs no closing.
func (q *Queue) deliver() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		batch := q.waiting
		q.waiting = q.spare[:0]
		for rest := batch; len(rest) > 0; {
			q.progress()
			piece := rest[:min(len(rest), stride)]
			rest = rest[len(piece):]
			q.mu.Unlock()
			n, _ := q.destination.Write(piece)
			q.dropped.Add(uint64(len(piece) - n))
			q.mu.Lock()
		}
		q.spare = batch
	}
	q.writing = false
	q.progress()
}
