package fleet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// eventLimit is how long an Event is tried while the API server is in trouble.
const eventLimit = 2 * time.Minute

// recordEvent puts a warning on a pod, in the background. The pod need not exist
// any more. Pod, reason and moment give the Event its name, so that it is
// recorded once, whichever replica learns of it.
func (t *term) recordEvent(p *pod, reason string, at moment, message string) {
	const maxPrefix = 200 // A name has at most 253 characters.
	id := sha256.Sum256(fmt.Append(nil, p.UID, reason, at))
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", strings.TrimRight(p.Name[:min(len(p.Name), maxPrefix)], ".-"), id[:8])},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.Namespace, Name: p.Name, UID: p.UID},
		Type:           corev1.EventTypeWarning, Reason: reason, Message: message,
		Source:         corev1.EventSource{Component: component},
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	t.work.Go(func() {
		ctx, cancel := context.WithTimeout(t.closing, eventLimit)
		defer cancel()
		if err := backoff.Retry(func() error { return t.createEvent(ctx, event) }, backoff.WithContext(backoff.NewExponentialBackOff(), ctx)); err != nil {
			t.metrics.failures.WithLabelValues(string(recording)).Inc()
			t.log.Warn("cannot record an Event", "pod", p.Name, "reason", reason, "error", err)
		}
	})
}

func (t *term) createEvent(ctx context.Context, event *corev1.Event) error {
	if err := t.sharedWrites.Wait(ctx); err != nil {
		return backoff.Permanent(err)
	}
	defer t.awaitSlot(ctx)()
	_, err := send[corev1.Event](ctx, t.cluster.core.Post().Namespace(t.cluster.namespace).Resource("events").Body(event))
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil
	case apierrors.IsForbidden(err), apierrors.IsInvalid(err):
		return backoff.Permanent(err)
	}
	return err
}
