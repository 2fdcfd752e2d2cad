// Package output passes on the output of children and the log, so that a reader
// that has stopped reading blocks neither them nor the supervisor.
package output

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// pieceSize is the most in one write. It is small enough that a slow reader still shows progress.
	pieceSize = 32 << 10
	// outputPieces and logLines are the lengths of the two kinds of queue.
	outputPieces, logLines = 4, 1024
	// stallLimit is how long a reader may take nothing before it counts as gone.
	stallLimit = 3 * time.Second
)

// Queue writes to a destination from a goroutine of its own, in bounded memory.
// Its writes never fail: what cannot be delivered is dropped and counted.
type Queue struct {
	pieces  chan []byte
	noWait  bool
	dropped *atomic.Uint64
	// pending counts the bytes that were accepted and are not yet written.
	pending atomic.Int64
	// writingSince is nil unless a write to the destination is under way.
	writingSince  atomic.Pointer[time.Time]
	wrote, closed chan struct{}
}

// NewQueue returns a queue whose writes wait for room as long as the reader is still
// reading, so that a slow reader loses nothing. It adds the bytes that it drops to dropped.
func NewQueue(destination io.Writer, dropped *atomic.Uint64) *Queue {
	return start(&Queue{pieces: make(chan []byte, outputPieces), dropped: dropped}, destination)
}

// NoWait returns a queue for log lines, whose writes never wait.
func NoWait(destination io.Writer, dropped *atomic.Uint64) *Queue {
	return start(&Queue{pieces: make(chan []byte, logLines), dropped: dropped, noWait: true}, destination)
}

func start(q *Queue, destination io.Writer) *Queue {
	q.wrote, q.closed = make(chan struct{}, 1), make(chan struct{})
	go func() {
		for {
			select {
			case <-q.closed:
				return
			case piece := <-q.pieces:
				q.writingSince.Store(new(time.Now()))
				n, _ := destination.Write(piece)
				q.writingSince.Store(nil)
				q.dropped.Add(uint64(len(piece) - n))
				q.pending.Add(-int64(len(piece)))
				select {
				case q.wrote <- struct{}{}:
				default:
				}
			}
		}
	}()
	return q
}

func (q *Queue) Write(p []byte) (int, error) {
	for piece := range slices.Chunk(p, pieceSize) {
		q.pending.Add(int64(len(piece)))
		if !q.send(bytes.Clone(piece)) {
			q.pending.Add(-int64(len(piece)))
			q.dropped.Add(uint64(len(piece)))
		}
	}
	return len(p), nil
}

func (q *Queue) send(piece []byte) bool {
	select {
	case q.pieces <- piece:
		return true
	default:
		if q.noWait {
			return false
		}
	}
	select {
	case q.pieces <- piece:
		return true
	case <-q.stalled():
	case <-q.closed:
	}
	return false
}

// stalled fires when the reader counts as gone, which may be at once.
func (q *Queue) stalled() <-chan time.Time {
	if since := q.writingSince.Load(); since != nil {
		return time.After(stallLimit - time.Since(*since))
	}
	return time.After(stallLimit)
}

// Close waits until all is delivered, the reader counts as gone, or ctx ends.
// What is left then counts as dropped.
func (q *Queue) Close(ctx context.Context) {
	defer close(q.closed)
	for q.pending.Load() > 0 {
		select {
		case <-q.wrote:
			continue
		case <-q.stalled():
		case <-ctx.Done():
		}
		q.dropped.Add(uint64(q.pending.Load()))
		return
	}
}
