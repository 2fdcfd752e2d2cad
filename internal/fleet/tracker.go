package fleet

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runner-init/runner-init/health"
)

const (
	// A write that protects a job is made at once. Any other waits for settleTime,
	// so that changes share it, or for exitTime if the pod is likely to be deleted by then.
	settleTime, exitTime = time.Second, 10 * time.Second
	// silenceLimit is how long a pod that does not answer keeps its busy marks. A job can starve its supervisor.
	silenceLimit = 2 * time.Minute
	// lastWordsLimit is how long a pod is still followed after its deletion. A forced one leaves it 2 s.
	lastWordsLimit = 5 * time.Second
)

// unknownState is that of a runner pod that does not answer.
const unknownState health.State = "unknown"

// tracker looks after one pod, on a goroutine of its own.
type tracker struct {
	*term
	// updates holds the latest version of the pod. It is closed when the pod has left the watch.
	updates chan *pod
	// view is what other goroutines may know.
	view atomic.Pointer[view]

	pod      *pod
	history  *history
	follower *follower
	// status is nil without a connection, and heardAt is when there last was one.
	status  *health.Status
	heardAt time.Time
	// onlineAt is when a status last showed a listener that was connected.
	onlineAt time.Time

	// writes is the pod's budget for writes that can wait. A busy mark can only follow one of those.
	writes *rate.Limiter
	// staleSince is when the pod's marks became out of date, and heldUntil the earliest time for the next write.
	staleSince, heldUntil time.Time
	failures              int
}

// view is a runner pod as the metrics show it. The state is empty for any other pod.
type view struct {
	pod      *pod
	state    health.State
	version  string
	onlineAt time.Time
}

func newTracker(term *term, p *pod) *tracker {
	t := &tracker{
		term: term, updates: make(chan *pod, 1), pod: p, follower: newFollower(term.transport),
		heardAt: time.Now(), writes: rate.NewLimiter(rate.Every(3*time.Second), 20),
	}
	t.history = historyOf(p, newReports(term, p))
	t.view.Store(&view{pod: p})
	t.update(p)
	return t
}

// update replaces any version that the tracker has yet to take. Only one goroutine at a time may call it.
func (t *tracker) update(p *pod) {
	select {
	case <-t.updates:
	default:
	}
	t.updates <- p
}

func (t *tracker) run(ctx context.Context) {
	var (
		following sync.WaitGroup
		address   string
		unfollow  = func() {}
	)
	defer following.Wait()
	defer func() { unfollow() }()

	for timer := time.NewTimer(settleTime); ; {
		select {
		case p, isThere := <-t.updates:
			if !isThere {
				t.depart(ctx)
				return
			}
			t.onPod(p)
		case s := <-t.follower.statuses:
			t.onStatus(s)
		case <-timer.C:
		case <-ctx.Done():
			t.handOver()
			return
		}
		if t.pod.address != address {
			unfollow()
			t.onStatus(nil)
			address = t.pod.address
			unfollow = t.follow(ctx, &following, address)
		}
		if t.status == nil && time.Since(t.heardAt) >= silenceLimit {
			t.history.onSilence()
		}
		t.publish()
		timer.Reset(t.writeWhenDue(ctx))
	}
}

func (t *tracker) follow(ctx context.Context, following *sync.WaitGroup, address string) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	if address != "" {
		following.Go(func() { t.follower.follow(ctx, address) })
	}
	return stop
}

func (t *tracker) onPod(p *pod) {
	if p.isOlderThan(t.pod) {
		p = t.pod // The answer to a write comes before the watch tells of it.
	}
	if p.runner.State.Running != nil && (t.pod.runner.State.Running == nil || p.runner.RestartCount != t.pod.runner.RestartCount) {
		t.follower.retryNow()
	}
	t.pod = p
	t.history.onPod(p, time.Now())
	if p.finished && t.history.mayLeaveGhost(p) {
		t.ghosts.suspect(p)
	}
}

func (t *tracker) onStatus(s *health.Status) {
	if s != nil {
		t.history.onStatus(t.pod, *s)
		if s.State.Ready() || s.Job != nil {
			t.onlineAt = time.Now()
		}
	} else {
		t.history.onDisconnect()
	}
	if s != nil || t.status != nil {
		t.status, t.heardAt = s, time.Now()
	}
}

func (t *tracker) publish() {
	v := &view{pod: t.pod, onlineAt: t.onlineAt}
	switch state := t.pod.runner.State; {
	case t.status != nil:
		v.state, v.version = t.status.State, t.status.Runner.Version
	case !t.history.isRunner:
	case t.history.Exit != 0, t.pod.finished, state.Terminated != nil, state.Waiting != nil:
		v.state = health.Stopped
	default:
		v.state = unknownState
	}
	t.view.Store(v)
}

func (t *tracker) patch() metadataPatch {
	return patchFor(t.pod, t.history.marks(), t.history.progress)
}

// writeWhenDue brings the pod's marks up to date if it is time to, and returns how soon to look again.
func (t *tracker) writeWhenDue(ctx context.Context) time.Duration {
	now, patch := time.Now(), t.patch()
	if patch.isEmpty() {
		t.staleSince = time.Time{}
		return silenceLimit / 4
	} else if t.staleSince.IsZero() {
		t.staleSince = now
	}
	// A mark that has failed, or that was taken off during this job, waits its turn.
	isUrgent := patch.protects() && t.failures == 0 && t.history.Open != recorded(t.pod).Open
	if !isUrgent {
		delay := settleTime
		if h := t.history; t.pod.runsOnce && h.Job != 0 && !h.busy && !h.Unclean {
			delay = exitTime
		}
		if wait := max(t.staleSince.Add(delay).Sub(now), t.heldUntil.Sub(now)); wait > 0 {
			return wait
		} else if t.writes.Tokens() < 1 || !t.reserveWrite() {
			t.heldUntil = now.Add(settleTime/2 + rand.N(settleTime))
			return t.heldUntil.Sub(now)
		}
		defer func() { <-t.writeSlots }()
		t.writes.Allow()
	}
	t.write(ctx, patch)
	return settleTime
}

func (t *tracker) write(ctx context.Context, patch metadataPatch) {
	written, err := t.cluster.patchPod(ctx, t.pod.Name, patch)
	if err == nil {
		t.staleSince, t.failures = time.Time{}, 0
		t.onPod(podOf(written))
		return
	}
	t.heldUntil = time.Now().Add(settleTime << min(t.failures, 5))
	t.failures++
	if !apierrors.IsNotFound(err) && ctx.Err() == nil {
		t.metrics.failures.WithLabelValues(string(marking)).Inc()
		t.log.Warn("cannot mark a pod", "pod", t.pod.Name, "error", err)
	}
}

// handOver writes what was waiting, so that the next leader counts nothing again.
func (t *tracker) handOver() {
	if patch := t.patch(); !patch.isEmpty() {
		defer t.awaitSlot(t.closing)()
		t.write(t.closing, patch)
	}
}

// depart is for a pod that was deleted, or that no longer matches the selector.
func (t *tracker) depart(ctx context.Context) {
	if t.pod.DeletionTimestamp == nil && t.history.isRunner {
		if current, err := t.cluster.getPod(ctx, t.pod.Name); err == nil && current.UID == t.pod.UID {
			t.release(ctx, podOf(current))
			return
		}
	}
	for limit := time.After(lastWordsLimit); t.status != nil; {
		select {
		case s := <-t.follower.statuses:
			t.onStatus(s)
		case <-limit:
			t.status = nil
		case <-ctx.Done():
			t.status = nil
		}
	}
	t.history.onGone(time.Now())
	if t.history.mayLeaveGhost(t.pod) {
		t.ghosts.suspect(t.pod)
	}
}

func recorded(p *pod) progress {
	r, _ := recordOf(p)
	return r.progress
}
