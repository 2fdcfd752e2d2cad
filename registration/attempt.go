package registration

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/runner-init/runner-init/internal/runner/identity"
)

// maxNameTries allows for removing the name's holder, and then for a suffix.
const maxNameTries = 3

func (r *Registrar) attempt(ctx context.Context) (Runner, error) {
	ctx, cancel := context.WithTimeout(ctx, r.config.AttemptTimeout)
	defer cancel()

	if r.config.Credentials.kind == JITCredentials {
		return r.unpackSupplied(ctx)
	}
	settings, err := r.create(ctx)
	for try := 1; try < maxNameTries && detail(err).nameTaken && r.config.Credentials.kind.CanUseAPI(); try++ {
		if err = r.freeName(ctx); err == nil {
			settings, err = r.create(ctx)
		}
	}
	if err != nil {
		return Runner{}, err
	}
	r.ledger.made(settings)
	r.recordRequest(settings)
	r.removeStraysSoon(ctx)
	return r.describe(settings), nil
}

// create makes a runner and leaves its files in the home.
func (r *Registrar) create(ctx context.Context) (identity.Settings, error) {
	c := r.config
	if !c.Ephemeral || !c.Credentials.kind.CanUseAPI() || c.Method == MethodConfigure || r.noJIT {
		return r.configure(ctx)
	}
	settings, err := r.generate(ctx)
	if e := detail(err); e.Status != http.StatusNotFound || e.unsent || c.Method == MethodJIT {
		return settings, err
	}
	// An old server and a wrong target both say 404. Asking for a token tells them apart.
	if settings, err = r.configure(ctx); err == nil || detail(err).nameTaken {
		r.noJIT = true
		c.Logger.Info("the server makes no just-in-time configs, so configure registers the runner")
	}
	return settings, err
}

// freeName makes way for the next try, by removing the runner that has the name
// or by choosing another name.
func (r *Registrar) freeName(ctx context.Context) error {
	holder, err := r.client.findRunner(ctx, r.name)
	if err != nil {
		return err
	}
	held := "is online"
	switch {
	case holder == nil:
		held = "is not in the list of runners"
	case isOffline(holder) || r.ledger.owns(holder.GetID()):
		if err := r.deleteRunner(ctx, holder.GetID()); detail(err).Kind != Busy {
			return err
		}
		held = "still counts as busy"
	}
	if holder != nil {
		r.ledger.forget(unanswered(r.name)) // Nobody has the keys to a lost reply's runner, so it is never in use.
	}
	if r.config.Name != "" {
		return r.nameIsTaken(held)
	}
	taken := r.name
	r.name = withRandomSuffix(r.config.DefaultName)
	r.config.Logger.Warn("the runner's name is taken by one that "+held, "taken", taken, "name", r.name)
	return nil
}

func (r *Registrar) nameIsTaken(held string) *Error {
	return &Error{
		Kind: Transient, Input: InputName,
		Err:    fmt.Errorf("the name %q is taken by a runner that %s", r.name, held),
		Advice: "Give each runner a name of its own, or give none",
	}
}

// settling returns a context that outlasts the cancellation of ctx by the settle
// timeout, though not its deadline. A call that is dropped in flight may still
// make a runner, after we have looked for it and found none.
func (r *Registrar) settling(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, _ := ctx.Deadline()
	settling, cancel := context.WithDeadline(context.WithoutCancel(ctx), deadline)
	stop := context.AfterFunc(ctx, func() {
		sleepUntil(settling, time.Now().Add(r.config.SettleTimeout))
		cancel()
	})
	return settling, func() {
		stop()
		cancel()
	}
}
