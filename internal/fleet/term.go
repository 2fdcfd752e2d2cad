package fleet

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
)

// handOverLimit is the time that a leader who steps down has for its last writes.
const handOverLimit = 3 * time.Second

// term is one replica's time as the leader.
type term struct {
	*fleet
	transport *http.Transport
	// All pods share these for the writes that can wait: a rate, and a few slots. The
	// slots keep such writes from piling up at a slow API server, ahead of a busy mark.
	sharedWrites *rate.Limiter
	writeSlots   chan struct{}
	// track starts a pod's tracker. The fleet's lock guards trackers.
	track    func(*pod)
	trackers map[types.UID]*tracker
	work     sync.WaitGroup
	// closing outlasts the term by the time for handing over.
	closing context.Context
}

// lead does the leader's work until ctx ends.
func (f *fleet) lead(ctx context.Context) {
	closing, closed := context.WithCancel(context.WithoutCancel(ctx))
	defer closed()
	t := &term{
		fleet: f, transport: newPodTransport(), sharedWrites: rate.NewLimiter(100, 200), writeSlots: make(chan struct{}, 8),
		trackers: make(map[types.UID]*tracker), closing: closing,
	}
	t.track = func(p *pod) {
		tracker := newTracker(t, p)
		t.trackers[p.UID] = tracker
		t.work.Go(func() { tracker.run(ctx) })
	}

	f.mu.Lock()
	f.term = t
	for _, p := range f.pods {
		t.track(p)
	}
	f.mu.Unlock()
	f.log.Info("leading") // Only now, since requests are refused until the term is set.
	t.work.Go(func() { t.releaseStrays(ctx) })
	if f.github != nil {
		t.work.Go(func() { f.ghosts.remove(ctx) })
		t.work.Go(func() { t.watchVersions(ctx) })
	}

	<-ctx.Done()
	f.mu.Lock()
	f.term = nil
	f.mu.Unlock()
	defer time.AfterFunc(handOverLimit, closed).Stop()
	t.work.Wait()
}

// reserveWrite reports whether the shared budget has room for a write now. The caller then frees its slot.
func (t *term) reserveWrite() bool {
	select {
	case t.writeSlots <- struct{}{}:
	default:
		return false
	}
	if !t.sharedWrites.Allow() {
		<-t.writeSlots
		return false
	}
	return true
}

// awaitSlot waits for a slot, and returns the function that frees it. Once ctx has ended, it takes none.
func (t *term) awaitSlot(ctx context.Context) (free func()) {
	select {
	case t.writeSlots <- struct{}{}:
		return func() { <-t.writeSlots }
	case <-ctx.Done():
		return func() {}
	}
}

// releaseStrays unmarks the pods that left the selector in a job, while no replica saw it.
func (t *term) releaseStrays(ctx context.Context) {
	marked, err := t.cluster.listPods(ctx, busyLabel)
	if err != nil && ctx.Err() == nil {
		t.log.Warn("cannot look for stale marks", "error", err)
	}
	for _, p := range marked {
		t.mu.Lock()
		_, isWatched := t.pods[p.UID]
		t.mu.Unlock()
		if !isWatched {
			t.release(ctx, p)
		}
	}
}

// release takes all that the fleet has written off a pod that is no longer its own.
func (t *term) release(ctx context.Context, p *pod) {
	patch := patchFor(p, nil, progress{})
	if patch.isEmpty() {
		return
	}
	if _, err := t.cluster.patchPod(ctx, p.Name, patch); err != nil {
		t.log.Warn("cannot unmark a pod that has left the selector", "pod", p.Name, "error", err)
	}
}
