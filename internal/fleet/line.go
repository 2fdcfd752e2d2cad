package fleet

import (
	"context"
	"sync"
)

// line keeps requests in their order of arrival while the API server checks them side by side.
type line struct {
	mu sync.Mutex
	// last is closed once every request so far has left the line.
	last chan struct{}
}

func newLine() *line {
	l := &line{last: make(chan struct{})}
	close(l.last)
	return l
}

// place is one request's place in a [line].
type place struct {
	// ahead is closed once every earlier request has left.
	ahead <-chan struct{}
	// leave gives the place up, at the front or not. It never blocks, and may be called again.
	leave func()
}

func (l *line) join() place {
	l.mu.Lock()
	defer l.mu.Unlock()
	ahead, own := l.last, make(chan struct{})
	l.last = own
	return place{ahead, sync.OnceFunc(func() {
		go func() {
			<-ahead
			close(own)
		}()
	})}
}

// awaitFront reports whether every earlier request left before ctx ended.
func (p place) awaitFront(ctx context.Context) bool {
	select {
	case <-p.ahead:
		return true
	case <-ctx.Done():
		return false
	}
}
