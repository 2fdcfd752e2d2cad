package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runner-init/runner-init/internal/sleep"
)

// A leader gives up after renewLimit without a renewal. That leaves it the time
// to hand over before another takes a Lease that has not changed for leaseDuration.
const (
	lookEvery     = time.Second
	renewEvery    = 4 * time.Second
	renewLimit    = 11 * time.Second
	leaseDuration = 15 * time.Second
)

// addressKey is the annotation of the Lease that has its holder's address.
const addressKey = "runner-init.github.io/address"

var errHeld = errors.New("another replica holds the Lease")

// lease elects one leader among the replicas, as client-go's package does. That
// one imports the whole clientset, which would treble the time to compile.
type lease struct {
	cluster  *cluster
	log      hclog.Logger
	identity string
	// address is where this replica serves the pods, and leader where the holder of the Lease does.
	address string
	leader  atomic.Pointer[string]

	// seenAt is when the Lease was first seen at seenVersion. No clock but our own is trusted.
	seenVersion string
	seenAt      time.Time
}

func newLease(c *cluster, log hclog.Logger) *lease {
	host, _ := os.Hostname() // It only helps people to find the leader.
	return &lease{cluster: c, log: log, identity: host + "_" + rand.Text()[:8]}
}

// campaign runs lead whenever this replica holds the Lease, until ctx ends.
func (l *lease) campaign(ctx context.Context, lead func(context.Context)) {
	for lastFault := ""; ctx.Err() == nil; sleep.For(ctx, lookEvery) {
		asked := time.Now()
		switch err := l.claim(ctx, l.identity); {
		case err == nil:
			l.hold(ctx, asked, lead)
		case errors.Is(err, errHeld), ctx.Err() != nil, err.Error() == lastFault:
		default:
			lastFault = err.Error()
			l.log.Error("cannot take part in the election", "error", err)
		}
	}
}

// hold runs lead for as long as the Lease can be renewed.
func (l *lease) hold(ctx context.Context, since time.Time, lead func(context.Context)) {
	l.log.Info("holding the Lease", "identity", l.identity)
	held, stepDown := context.WithCancel(ctx)
	defer stepDown()
	expiry := time.AfterFunc(time.Until(since.Add(renewLimit)), stepDown)
	defer expiry.Stop()
	done := make(chan struct{})
	go func() {
		defer close(done)
		lead(held)
	}()

	for pause := renewEvery; sleep.For(held, pause); {
		asked := time.Now()
		switch err := l.claim(held, l.identity); {
		case err == nil:
			pause = renewEvery
			expiry.Reset(time.Until(asked.Add(renewLimit)))
		case errors.Is(err, errHeld):
			stepDown()
		default:
			pause = lookEvery
		}
	}
	<-done
	if ctx.Err() == nil {
		l.log.Warn("standing by, because the Lease could not be renewed")
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), handOverLimit)
	defer cancel()
	_ = l.claim(ctx, "") // Else the next leader waits for the Lease to run out.
}

// claim writes a holder into the Lease, unless another replica has it.
func (l *lease) claim(ctx context.Context, holder string) error {
	client, namespace := l.cluster.coordination, l.cluster.namespace
	write := client.Put().Name(component)
	current, err := send[coordinationv1.Lease](ctx, client.Get().Namespace(namespace).Resource("leases").Name(component))
	if apierrors.IsNotFound(err) {
		current.Name, write = component, client.Post()
	} else if err != nil {
		return err
	}
	if current.ResourceVersion != l.seenVersion {
		l.seenVersion, l.seenAt = current.ResourceVersion, time.Now()
	}
	if other := current.Spec.HolderIdentity; other != nil && *other != "" && *other != l.identity && time.Since(l.seenAt) < leaseDuration {
		l.leader.Store(new(current.Annotations[addressKey]))
		return errHeld
	}
	l.leader.Store(nil)
	metav1.SetMetaDataAnnotation(&current.ObjectMeta, addressKey, l.address)
	current.Spec = coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: new(int32(leaseDuration.Seconds())), RenewTime: new(metav1.NowMicro())}
	_, err = send[coordinationv1.Lease](ctx, write.Namespace(namespace).Resource("leases").Body(current))
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		return errHeld
	}
	return err
}
