package health

import (
	"context"
	"iter"
	"net/http"
	"slices"
	"sync"
)

// A follower is disconnected when it falls this far behind, or is the oldest of too many.
const maxBacklog, maxFollowers = 256, 32

// Feed holds the latest status, and pushes each new one to the clients of
// /status?follow. The zero value is ready for use, from any goroutine.
type Feed struct {
	mu        sync.Mutex
	latest    Status
	followers []chan *Status
}

// Publish makes status the latest. It never blocks. What status points to must not change afterwards.
func (f *Feed) Publish(status Status) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.latest = status
	for _, follower := range f.followers {
		select {
		case follower <- &status:
		default:
			f.disconnect(follower)
		}
	}
}

// Latest returns the status that was published last.
func (f *Feed) Latest() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.latest
}

// Handler is like the function [Handler], but followers get every published status.
func (f *Feed) Handler(status func() Status) http.Handler { return routes(status, f.follow) }

func (f *Feed) follow(ctx context.Context) iter.Seq[Status] {
	follower := make(chan *Status, maxBacklog)
	f.mu.Lock()
	defer f.mu.Unlock()
	context.AfterFunc(ctx, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.disconnect(follower)
	})
	if len(f.followers) == maxFollowers {
		f.disconnect(f.followers[0])
	}
	follower <- new(f.latest)
	f.followers = append(f.followers, follower)
	return func(yield func(Status) bool) {
		for status := range follower {
			if !yield(*status) {
				return
			}
		}
	}
}

// disconnect closes and forgets a follower, unless that is done. The caller holds the lock.
func (f *Feed) disconnect(follower chan *Status) {
	if i := slices.Index(f.followers, follower); i >= 0 {
		close(follower)
		f.followers = slices.Concat(f.followers[:i], f.followers[i+1:]) // A copy, since Publish may be ranging over it.
	}
}
