package registration

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runner-init/runner-init/internal/sleep"
)

const (
	// requestLimit is when GitHub itself gives a request up.
	requestLimit = 10 * time.Second
	// landingTime is how long the search for a runner waits for a call that was cut off.
	landingTime = time.Second
)

// Remove removes the registration from GitHub, and then its files. It also
// removes the runners that earlier registrations and lost replies have left.
// It retries what can pass, and waits out a rate limit that ends in time, until
// the deadline of ctx. Without one, it has the attempt timeout.
//
// A JIT config and no credentials allow no removal: then, as when there is
// nothing to remove, it does nothing. An [*Error] of kind [Busy] means that the
// runner has a job.
func (r *Registrar) Remove(ctx context.Context) error {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(r.config.AttemptTimeout)
	}
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	for pauses := newBackOff(250*time.Millisecond, 3*time.Second); ; {
		err := r.removeAll(ctx)
		if err == nil {
			return nil
		}
		failure, retryAt := detail(err), r.client.NextCall(pauses.NextBackOff(), deadline)
		if !failure.canPass() || retryAt.After(deadline) || !sleep.Until(ctx, retryAt) {
			return failure
		}
	}
}

// Release gives up the current registration, so that [Registrar.Remove] leaves
// it alone: it is to be kept, or GitHub has removed it after its one job.
func (r *Registrar) Release() {
	r.turn <- struct{}{}
	defer r.unlock()
	r.ledger.release()
}

// MayRemain reports whether GitHub may still list a runner that this registrar
// made or ran, other than one that was released. It never blocks, and says true
// while another call is at work.
func (r *Registrar) MayRemain() bool { return len(r.turn) > 0 || r.mayRemain.Load() }

func (r *Registrar) removeAll(ctx context.Context) error {
	if !r.config.Credentials.Abilities().Remove {
		return nil
	} else if err := r.lock(ctx); err != nil {
		return err
	}
	defer r.unlock()
	ctx, cancel := context.WithTimeout(ctx, r.config.AttemptTimeout)
	defer cancel()
	defer r.saveLimit(ctx)
	if r.ledger.current == nil {
		sleep.Until(ctx, r.ledger.cutOffAt.Add(landingTime))
		return r.removeStrays(ctx)
	}
	err := r.provider.remove(ctx, *r.ledger.current)
	if detail(err).canPass() {
		return err
	} else if err == nil {
		r.ledger.current = nil
		for _, place := range r.places() {
			if err := place.Clear(); err != nil {
				r.config.Logger.Warn("the runner is removed, but its files remain", "error", err)
			}
		}
	}
	// The strays are removed even if the current runner has to stay.
	return cmp.Or(err, r.removeStrays(ctx))
}

func (r *Registrar) removeStrays(ctx context.Context) error {
	var last error
	for _, stray := range slices.Clone(r.ledger.strays) {
		err := r.provider.remove(ctx, stray)
		switch e := detail(err); {
		case err == nil:
			r.ledger.forget(stray)
		case errors.Is(err, errOutOfReach):
		case e.canPass():
			return err
		case e.Kind == Busy:
			// Only the current runner can have a job. This one died in its own.
			last = &Error{Kind: Rejected, Err: e.Err, Advice: e.Advice, Status: e.Status, RequestID: e.RequestID}
		default:
			last = err
		}
	}
	return last
}

// errOutOfReach reports an earlier runner that is not to be removed now: it is
// online, so it may be another's, or the credentials cannot name it.
var errOutOfReach = errors.New("the runner cannot be removed now")
