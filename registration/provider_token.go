package registration

import (
	"context"
	"errors"
	"fmt"

	"github.com/runner-init/runner-init/internal/github"
	"github.com/runner-init/runner-init/internal/runner/identity"
)

// tokenProvider works with a registration token, through the listener's own commands.
type tokenProvider struct {
	*Registrar
	secret github.Secret
}

func (p tokenProvider) token(ctx context.Context) (string, error) {
	if err := p.client.CheckLimit(); err != nil {
		return "", err
	}
	return p.secret.Token(ctx)
}

// register replaces any runner of the same name, since it cannot see whether that is alive.
func (p tokenProvider) register(ctx context.Context) (Runner, error) {
	settings, err := p.configure(ctx, p.token, true)
	if err != nil {
		return Runner{}, err
	}
	return p.registered(settings), nil
}

// remove goes by the files, so they must still name the runner that we registered.
func (p tokenProvider) remove(ctx context.Context, c claim) error {
	// A configure that was cut off left no files to remove its runner with. Taking the name over gives some.
	if c.origin == originUnanswered && p.ledger.current == nil && p.ledger.inherited == nil {
		if _, err := p.register(ctx); err != nil {
			return err
		}
		c = *p.ledger.current
	}
	if current := p.ledger.current; current == nil || *current != c {
		return errOutOfReach
	}
	_, settings, err := p.home.Verify()
	switch {
	case errors.Is(err, identity.ErrAbsent) && c.ephemeral:
		return nil // The listener deletes them when GitHub removes the runner.
	case err == nil && settings.ID != c.id:
		err = fmt.Errorf("it no longer names runner %d", c.id)
	}
	if err != nil {
		e := invalidFiles(p.home.Dir.Path, err)
		e.Input, e.Advice = "", "Remove the runner on GitHub's settings page"
		return e
	}
	token, err := p.token(ctx)
	if err != nil {
		return err
	}
	p.home.DropDamagedMigrations()
	if err := p.listener.Remove(ctx, token, p.config.Logger); err != nil {
		return github.AsRemoval(p.commandFailure(ctx, "remove", err))
	}
	p.config.Logger.Info("removed a runner from GitHub", "id", c.id)
	p.ledger.removed(c.id)
	return nil
}

func (p tokenProvider) check(ctx context.Context) []Finding {
	return p.checkHome(func(existing, bool) []Finding {
		token, err := p.token(ctx)
		if err == nil {
			err = p.client.CheckRegistrationToken(ctx, token)
		}
		return p.accessFindings(err)
	})
}
