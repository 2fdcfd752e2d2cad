package registration

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/runner-init/runner-init/internal/runner/identity"
)

const (
	// Nearly every default group has this id, and assuming so spares a call.
	defaultGroupID   = 1
	defaultGroupName = "Default"
)

func (r *Registrar) decodeSupplied(ctx context.Context) (identity.Files, identity.Settings, error) {
	blob, err := r.config.Credentials.ask(ctx)
	if err != nil {
		return nil, identity.Settings{}, err
	}
	files, settings, err := identity.DecodeJIT(blob)
	if err != nil {
		return nil, identity.Settings{}, &Error{
			Kind: InvalidFiles, Input: InputCredentials,
			Err:    fmt.Errorf("the supplied JIT config is unusable: %w", err),
			Advice: "Give the whole encoded_jit_config, as GitHub returned it",
		}
	}
	return files, settings, nil
}

func (r *Registrar) unpackSupplied(ctx context.Context) (Runner, error) {
	files, settings, err := r.decodeSupplied(ctx)
	if err == nil {
		err = r.unpack(files)
	}
	if err != nil {
		return Runner{}, err
	}
	settings.Ephemeral = true
	return runnerOf(settings), nil
}

func (r *Registrar) unpack(files identity.Files) error {
	if r.config.DisableUpdate {
		if err := files.DisableUpdate(); err != nil {
			return err
		}
	}
	if err := r.home.Store(files); err != nil {
		return localFault(err)
	}
	return nil
}

// generate has GitHub make a runner and its just-in-time config.
func (r *Registrar) generate(ctx context.Context) (identity.Settings, error) {
	if err := r.resolveGroup(ctx); err != nil {
		return identity.Settings{}, err
	}
	blob, err := r.requestConfig(ctx)
	if e := detail(err); e.Kind == Rejected && !e.unsent && e.Status != http.StatusUnauthorized && r.guessedGroup() {
		switch group, listErr := r.client.findGroup(ctx, (*github.RunnerGroup).GetDefault); {
		case detail(listErr).canPass():
			err = listErr
		case group != nil && group.GetID() != r.groupID:
			r.groupID = group.GetID()
			blob, err = r.requestConfig(ctx)
		}
	}
	if err != nil {
		return identity.Settings{}, err
	}
	files, settings, err := identity.DecodeJIT(blob)
	if err != nil {
		r.ledger.mayHaveMade(r.name)
		return identity.Settings{}, &Error{
			Kind: Transient, Input: InputAPIURL,
			Err: fmt.Errorf("the JIT config that the server made is unusable: %w", err), Advice: adviceNotTheAPI,
		}
	}
	if err := r.unpack(files); err != nil {
		r.ledger.stray(claim{id: settings.ID, name: settings.Name, origin: originMade})
		return identity.Settings{}, err
	}
	settings.Ephemeral = true
	return settings, nil
}

func (r *Registrar) requestConfig(ctx context.Context) (string, error) {
	// Getting a token makes no runner, so that much a cancellation can cut short.
	if r.config.Credentials.kind == AppCredentials {
		if _, err := r.client.token(ctx); err != nil {
			return "", err
		}
	}
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	settling, cancel := r.settling(ctx)
	defer cancel()
	blob, err := r.client.generateJITConfig(settling, github.GenerateJITConfigRequest{
		Name:          r.name,
		RunnerGroupID: r.groupID,
		Labels:        r.config.allLabels(),
		WorkFolder:    &r.config.WorkDir,
	})
	if e := detail(err); e.Kind == Transient && !e.unsent && !e.nameTaken {
		r.ledger.mayHaveMade(r.name)
	}
	return blob, err
}

func (r *Registrar) guessedGroup() bool {
	return r.config.Group == "" && r.config.Target.scope != Repository && r.groupID == defaultGroupID
}

func (r *Registrar) resolveGroup(ctx context.Context) error {
	name := r.config.Group
	if r.groupID != 0 {
		return nil
	} else if name == "" {
		r.groupID = defaultGroupID
		return nil
	}
	group, err := r.client.findGroup(ctx, func(g *github.RunnerGroup) bool { return strings.EqualFold(g.GetName(), name) })
	switch e := detail(err); {
	case e.Kind == Rejected && e.Status != http.StatusUnauthorized && strings.EqualFold(name, defaultGroupName):
		r.groupID = defaultGroupID // A plan without groups may refuse to list them.
	case err != nil:
		return err
	case group == nil:
		return &Error{
			Kind: Rejected, Input: InputGroup,
			Err:    fmt.Errorf("%v has no runner group named %q", r.config.Target, name),
			Advice: "Name a runner group that exists",
		}
	default:
		r.groupID = group.GetID()
	}
	return nil
}
