package registration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/runner-init/runner-init/internal/runner/identity"
)

// strayTimeout bounds what tidying up can add to a registration.
const strayTimeout = 2 * time.Second

// Remove removes the registration from GitHub, and then its files. It also
// removes the runners that earlier registrations and lost replies have left.
// It retries what can pass until ctx or the attempt timeout ends.
//
// A JIT config and no credentials allow no removal: then, as when there is
// nothing to remove, it does nothing. An [*Error] of kind [Busy] means that the
// runner has a job.
func (r *Registrar) Remove(ctx context.Context) error {
	defer r.lock()()
	ctx, cancel := context.WithTimeout(ctx, r.config.AttemptTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()

	for pauses := newBackOff(250*time.Millisecond, 5*time.Second); ; {
		err := r.removeCurrent(ctx)
		// The strays are not to suffer for a runner that stays.
		if !detail(err).canPass() {
			if strayErr := r.removeStrays(ctx); err == nil {
				err = strayErr
			}
		}
		if !detail(err).canPass() {
			return err
		}
		retryAt := time.Now().Add(r.client.limit.pause(pauses.NextBackOff(), deadline))
		if retryAt.After(deadline) || !sleepUntil(ctx, retryAt) {
			return err
		}
	}
}

// Release gives up the current registration, so that [Registrar.Remove] leaves
// it alone: it is to be kept, or GitHub has removed it after its one job.
func (r *Registrar) Release() {
	defer r.lock()()
	r.ledger.release()
}

func (r *Registrar) removeCurrent(ctx context.Context) error {
	current, kind := r.ledger.current, r.config.Credentials.kind
	var err error
	switch {
	case current == nil:
		return nil
	case kind.CanUseAPI():
		err = r.removeClaim(ctx, *current)
	case kind == TokenCredentials:
		err = r.runRemove(ctx, *current)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	r.ledger.current = nil
	for _, place := range append(r.copies(), r.home) {
		if err := place.Clear(); err != nil {
			r.config.Logger.Warn("the runner is removed, but its files remain", "error", err)
		}
	}
	return nil
}

func (r *Registrar) removeStraysSoon(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, strayTimeout)
	defer cancel()
	if err := r.removeStrays(ctx); err != nil {
		r.config.Logger.Warn("an earlier runner is still registered; its removal will be tried again", "error", err)
	}
}

func (r *Registrar) removeStrays(ctx context.Context) error {
	if !r.config.Credentials.kind.CanUseAPI() {
		return nil
	}
	var last error
	for _, stray := range slices.Clone(r.ledger.strays) {
		err := r.removeClaim(ctx, stray)
		switch e := detail(err); {
		case err == nil:
			r.ledger.forget(stray)
		case errors.Is(err, errStillOnline): // Another's, or ours and not yet seen to be dead.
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

var errStillOnline = errors.New("the runner is online")

// removeClaim trusts only an id that GitHub gave us. One from a file may have
// been planted by a job, so GitHub has to confirm that it goes with the name.
func (r *Registrar) removeClaim(ctx context.Context, c claim) error {
	if c.origin == originMade {
		return r.deleteRunner(ctx, c.id)
	}
	holder, err := r.client.findRunner(ctx, c.name)
	if err != nil || holder == nil {
		return err
	}
	kept := r.ledger.inherited
	switch id := holder.GetID(); {
	case c.id != 0 && c.id != id, c.id == 0 && kept != nil && kept.id == id:
		return nil
	case c.origin != originReused && !isOffline(holder):
		return errStillOnline
	default:
		return r.deleteRunner(ctx, id)
	}
}

func isOffline(runner *github.Runner) bool { return runner.GetStatus() == "offline" }

// deleteRunner removes a runner from GitHub, and any files that name it.
func (r *Registrar) deleteRunner(ctx context.Context, id int64) error {
	if err := r.client.deleteRunner(ctx, id); err != nil {
		return err
	}
	r.config.Logger.Info("removed a runner from GitHub", "id", id)
	r.ledger.removed(id)
	for _, place := range append(r.copies(), r.home) {
		if _, settings, err := place.Verify(); err == nil && settings.ID == id {
			_ = place.Clear() // Files that stay are found to be dead at their next use.
		}
	}
	return nil
}

// runRemove removes the runner with a registration token. The command goes by
// the files, so they must still name the runner that we registered.
func (r *Registrar) runRemove(ctx context.Context, c claim) error {
	_, settings, err := r.home.Verify()
	switch {
	case errors.Is(err, identity.ErrAbsent) && c.ephemeral:
		return nil // The listener deletes them when GitHub removes the runner.
	case err == nil && settings.ID != c.id:
		err = fmt.Errorf("it no longer names runner %d", c.id)
	}
	if err != nil {
		e := invalidFiles(r.home.Dir.Path, err)
		e.Input, e.Advice = "", "Remove the runner on GitHub's settings page"
		return e
	}
	token, err := r.registrationToken(ctx)
	if err != nil {
		return err
	}
	if err := r.listener.Remove(ctx, token, r.config.Logger); err != nil {
		return asRemoval(r.commandFailure(ctx, "remove", err))
	}
	r.config.Logger.Info("removed a runner from GitHub", "id", c.id)
	return nil
}
