package fleet

import (
	"slices"
	"sync"
	"time"
)

// GitHub takes 180 writes a minute to each endpoint. The window has a second to
// spare for slow calls, and the gap keeps calls in order, and fewer than 100 at once.
const (
	writesInWindow = 180
	writeWindow    = 61 * time.Second
	writeGap       = 20 * time.Millisecond
)

// pacer hands out turns for one kind of write to GitHub, in the order of asking.
// Unlike a token bucket, it lets a burst have a whole window's writes at once.
type pacer struct {
	mu sync.Mutex
	// turns is a ring of the latest, and next the index of the oldest.
	turns [writesInWindow]time.Time
	next  int
}

// nextTurn returns when the caller may write.
func (p *pacer) nextTurn() time.Time {
	turn, _ := p.turnBy(time.Time{})
	return turn
}

// turnBy takes the next turn unless that comes after a deadline, which may be zero for none.
func (p *pacer) turnBy(deadline time.Time) (turn time.Time, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	oldest, latest := p.turns[p.next], p.turns[(p.next+writesInWindow-1)%writesInWindow]
	turn = slices.MaxFunc([]time.Time{time.Now(), oldest.Add(writeWindow), latest.Add(writeGap)}, time.Time.Compare)
	if !deadline.IsZero() && turn.After(deadline) {
		return turn, false
	}
	p.turns[p.next], p.next = turn, (p.next+1)%writesInWindow
	return turn, true
}
