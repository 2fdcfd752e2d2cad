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
	f.disconnect(func(follower chan *Status) bool { return len(follower) == maxBacklog })
	for _, follower := range f.followers {
		follower <- &status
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
	return func(yield func(Status) bool) {
		follower := f.join()
		defer f.leave(follower)
		defer context.AfterFunc(ctx, func() { f.leave(follower) })()
		for status := range follower {
			if !yield(*status) {
				return
			}
		}
	}
}

func (f *Feed) join() chan *Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.followers) == maxFollowers {
		oldest := f.followers[0]
		f.disconnect(func(follower chan *Status) bool { return follower == oldest })
	}
	follower := make(chan *Status, maxBacklog)
	follower <- new(f.latest)
	f.followers = append(f.followers, follower)
	return follower
}

func (f *Feed) leave(leaver chan *Status) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.disconnect(func(follower chan *Status) bool { return follower == leaver })
}

// disconnect closes and forgets the chosen followers. The caller holds the lock.
func (f *Feed) disconnect(chosen func(chan *Status) bool) {
	f.followers = slices.DeleteFunc(f.followers, func(follower chan *Status) bool {
		if !chosen(follower) {
			return false
		}
		close(follower)
		return true
	})
}
