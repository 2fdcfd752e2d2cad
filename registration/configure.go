package registration

import (
	"context"
	"fmt"
	"net/http"

	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/runner/identity"
)

// configure registers through the listener's own command. A refused token is
// worth a second run only if another can be had.
func (r *Registrar) configure(ctx context.Context) (identity.Settings, error) {
	token, err := r.registrationToken(ctx)
	if err != nil {
		return identity.Settings{}, err
	}
	settings, err := r.configureWith(ctx, token)
	if status := detail(err).Status; status == http.StatusUnauthorized || status == http.StatusNotFound {
		if fresh, freshErr := r.registrationToken(ctx); freshErr != nil {
			return settings, freshErr
		} else if fresh != token {
			return r.configureWith(ctx, fresh)
		}
	}
	return settings, err
}

func (r *Registrar) registrationToken(ctx context.Context) (string, error) {
	if r.config.Credentials.kind.CanUseAPI() {
		return r.client.registrationToken(ctx)
	}
	if err := r.client.limit.check(); err != nil {
		return "", err
	}
	return r.config.Credentials.token(ctx)
}

// configureWith has to clear the home first, or the command refuses to run. A
// valid registration that was there is put back if no new one takes its place.
func (r *Registrar) configureWith(ctx context.Context, token string) (identity.Settings, error) {
	target := r.client.currentTarget(ctx)
	if ctx.Err() != nil {
		return identity.Settings{}, ctx.Err()
	}
	previous, _, invalid := r.home.Verify()
	if invalid == nil {
		if err := r.setAside().Store(previous); err != nil {
			return identity.Settings{}, localFault(err)
		}
	}
	if err := r.home.Clear(); err != nil {
		return identity.Settings{}, localFault(err)
	}
	settings, err := r.runConfigure(ctx, target, token)
	if err != nil {
		if invalid != nil {
			previous = nil
		}
		if storeErr := r.home.Store(previous); storeErr != nil {
			return settings, localFault(storeErr) // The copy stays aside, for the next start.
		}
	}
	_ = r.setAside().Clear() // One that stays is used only if the home has nothing valid.
	return settings, err
}

func (r *Registrar) runConfigure(ctx context.Context, target Target, token string) (identity.Settings, error) {
	c := r.config
	settling, cancel := r.settling(ctx)
	defer cancel()
	err := r.listener.Configure(settling, runner.Options{
		URL:             target.String(),
		Name:            r.name,
		Group:           c.Group,
		WorkFolder:      c.WorkDir,
		Labels:          distinct(c.Labels),
		NoDefaultLabels: c.NoDefaultLabels,
		Ephemeral:       c.Ephemeral,
		DisableUpdate:   c.DisableUpdate,
		// With the API we can see whether the name's holder is alive. Without it we cannot.
		Replace: !c.Credentials.kind.CanUseAPI(),
	}, token, c.Logger)

	_, settings, invalid := r.home.Verify()
	// Files that a cancelled run did finish are needed to remove its runner.
	if invalid == nil && (err == nil || ctx.Err() != nil) {
		return settings, nil
	}
	failure := &Error{
		Kind:   Transient,
		Err:    fmt.Errorf("configure exited with code 0 but left no valid registration: %w", invalid),
		Advice: "Read the newest log in the runner's " + runner.DiagFolder + " folder",
	}
	if err != nil {
		failure = r.commandFailure(ctx, "configure", err)
	}
	// The command repeats a request whose reply was lost, so even a taken name may be its own doing.
	if failure.Kind != Rejected && c.Credentials.kind.CanUseAPI() {
		r.ledger.mayHaveMade(r.name)
	}
	return identity.Settings{}, failure
}

func (r *Registrar) commandFailure(ctx context.Context, command string, err error) *Error {
	failure := r.client.classifier.failedCommand(command, err)
	// The listener says the same of an unknown CA and of a handshake that a proxy cut off.
	if failure.Input == InputCAFile {
		if own := detail(r.client.reach(ctx)); own.Kind == Transient {
			return own
		}
	}
	return r.client.limit.note(failure)
}
