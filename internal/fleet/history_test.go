package fleet

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/seeded"
)

// told records what a history reports, as short lines.
type told []string

func (*told) becameReady(time.Duration) {}

func (t *told) jobEnded(job health.Job) {
	*t = append(*t, strings.TrimSpace(fmt.Sprint("job ", job.Result, " ", job.Cause)))
}

func (t *told) exited(e exit, _ moment, _ string) { *t = append(*t, "exit "+string(e.reason)) }

// second returns a time in a pod's life, with the fraction that a status has.
func second(n int) time.Time { return time.Unix(1_800_000_000+int64(n), 500e6) }

// step is something that a history is told.
type step func(*history)

func status(state health.State, since int, edits ...func(*health.Status)) step {
	s := health.Status{State: state, Since: second(since)}
	for _, edit := range edits {
		edit(&s)
	}
	return func(h *history) { h.onStatus(new(pod), s) }
}

func running(started int) func(*health.Status) {
	return func(s *health.Status) { s.Job = &health.Job{Started: second(started)} }
}

func after(started int, result health.Result) func(*health.Status) {
	return func(s *health.Status) {
		s.LastJob, s.JobsCompleted = &health.Job{Started: second(started), Result: result}, 1
	}
}

func exiting(message string) func(*health.Status) {
	reason, _, _ := strings.Cut(message, ":")
	return func(s *health.Status) { s.Exit = &health.Exit{Reason: reason, Message: message} }
}

func terminated(from, to int, code int32, message string) step {
	t := &corev1.ContainerStateTerminated{
		StartedAt: metav1.NewTime(second(from).Truncate(time.Second)), FinishedAt: metav1.NewTime(second(to).Truncate(time.Second)), ExitCode: code, Message: message,
	}
	if message == "OOMKilled" {
		t.Reason, t.Message = message, ""
	}
	return func(h *history) {
		h.onPod(&pod{runner: corev1.ContainerStatus{State: corev1.ContainerState{Terminated: t}}}, second(to+1))
	}
}

var disconnect step = (*history).onDisconnect

func gone(h *history) { h.onGone(second(100)) }

const (
	completed = "job_completed: the job ended with the result Failed."
	rejected  = "registration_rejected: Bad credentials."
)

func TestHistoryCountsEachThingOnce(t *testing.T) {
	busy := status(health.Busy, 2, running(2))
	for name, tt := range map[string]struct {
		steps []step
		want  told
	}{
		"the status and then the kubelet": {
			[]step{busy, status(health.Stopped, 5, after(2, health.Failed), exiting(completed)), terminated(0, 5, 0, completed), gone},
			told{"job failed", "exit job_completed"},
		},
		"the kubelet and then the status": {
			[]step{terminated(0, 5, 0, completed), busy, status(health.Stopped, 5, after(2, health.Failed), exiting(completed)), gone},
			told{"job failed", "exit job_completed"},
		},
		"the first release, ephemeral": {
			[]step{busy, status(health.Busy, 2), status(health.Stopped, 5, exiting(completed)), terminated(0, 5, 0, completed)},
			told{"job failed", "exit job_completed"},
		},
		"the first release, persistent": {
			[]step{busy, status(health.Idle, 3), status(health.Busy, 4, running(4)), status(health.Busy, 5, running(5))},
			told{"job unknown", "job unknown"},
		},
		"a crash loop within one second": {
			[]step{status(health.Stopped, 1, exiting(rejected)), terminated(0, 1, 12, rejected), terminated(1, 2, 12, rejected)},
			told{"exit registration_rejected", "exit registration_rejected"},
		},
		"a new container that answers before the kubelet tells of the old": {
			[]step{busy, disconnect, status(health.Idle, 7), terminated(0, 5, 137, "OOMKilled")},
			told{"job interrupted out_of_memory", "exit killed_in_job"},
		},
		"a kill between jobs": {
			[]step{busy, status(health.Idle, 3, after(2, health.Succeeded)), terminated(0, 5, 137, "OOMKilled")},
			told{"job succeeded", "exit out_of_memory"},
		},
		"the end of a log in place of a message": {
			[]step{busy, terminated(0, 5, 137, completed)},
			told{"job interrupted", "exit killed_in_job"},
		},
		"a lost node":               {[]step{busy, gone, gone}, told{"job interrupted stopped", "exit killed_in_job"}},
		"a pod without runner-init": {[]step{terminated(0, 5, 1, "panic: no"), terminated(6, 7, 137, "OOMKilled"), gone}, nil},
		"an exit of long ago": {
			[]step{func(h *history) {
				old := &corev1.ContainerStateTerminated{FinishedAt: metav1.NewTime(second(0)), Message: rejected}
				h.onPod(&pod{runner: corev1.ContainerStatus{State: corev1.ContainerState{Terminated: old}}}, second(0).Add(maxAge))
			}},
			nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got told
			h := historyOf(new(pod), &got)
			for _, step := range tt.steps {
				step(h)
			}
			if !slices.Equal(got, tt.want) {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestGhostIsSuspectedUnlessTheEndWasClean(t *testing.T) {
	const stopped = "stop_requested: the runner was asked to stop"
	idle, stopping := status(health.Idle, 1), status(health.Stopped, 5, exiting(stopped))
	for name, tt := range map[string]struct {
		steps []step
		want  bool
	}{
		"a job":                       {[]step{idle, status(health.Stopped, 5, exiting(completed))}, false},
		"a stop":                      {[]step{idle, stopping, terminated(0, 6, 0, stopped)}, false},
		"a stop whose removal failed": {[]step{idle, stopping, terminated(0, 6, 0, stopped+"; the runner may still be registered")}, true},
		"a kill in the clean-up":      {[]step{idle, stopping, terminated(0, 6, 137, "")}, true},
		"a stop with no end":          {[]step{idle, stopping}, true},
		"a kill and then a stop":      {[]step{idle, terminated(0, 2, 137, ""), terminated(3, 6, 0, stopped)}, true},
	} {
		h := historyOf(new(pod), new(told))
		for _, step := range tt.steps {
			step(h)
		}
		if got := h.mayLeaveGhost(new(pod)); got != tt.want {
			t.Errorf("after %s, a ghost is suspected: %t, want %t", name, got, tt.want)
		}
	}
}

// Containers serve a job each. Statuses are lost and repeated, and leaders change.
func TestEveryJobAndExitIsCountedOnceWhateverIsMissed(t *testing.T) {
	seeded.Check(t, 500, func(t *rapid.T) {
		var got, want told
		written := &pod{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}}}
		h := historyOf(written, &got)
		tell := func(s step, atLeast int) {
			for range rapid.IntRange(atLeast, 2).Draw(t, "times") {
				if s(h); rapid.Bool().Draw(t, "new leader") {
					apply(written, patchFor(written, h.marks(), h.progress))
					h = historyOf(written, &got)
				}
			}
		}
		for container := range rapid.IntRange(1, 4).Draw(t, "containers") {
			at := 10 * container
			tell(status(health.Idle, at+1), 0)
			if rapid.Bool().Draw(t, "killed") {
				tell(status(health.Busy, at+2, running(at+2)), 1)
				tell(terminated(at, at+5, 137, "OOMKilled"), 1)
				want = append(want, "job interrupted out_of_memory", "exit killed_in_job")
			} else {
				tell(status(health.Busy, at+2, running(at+2)), 0)
				tell(status(health.Busy, at+2, after(at+2, health.Failed)), 0)
				last := status(health.Stopped, at+5, after(at+2, health.Failed), exiting(completed))
				tell(last, 0)
				tell(terminated(at, at+5, 0, completed), 1)
				tell(last, 0)
				want = append(want, "job failed", "exit job_completed")
			}
			if h.marks()[busyLabel] != "" {
				t.Fatal("the pod is marked busy after its container's end")
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func apply(p *pod, patch metadataPatch) {
	for present, changes := range map[*map[string]string]map[string]*string{&p.Labels: patch.Labels, &p.Annotations: patch.Annotations} {
		for key, value := range changes {
			if delete(*present, key); value != nil {
				(*present)[key] = *value
			}
		}
	}
}
