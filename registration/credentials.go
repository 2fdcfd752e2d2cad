package registration

import (
	"context"
	"errors"
	"fmt"

	"github.com/runner-init/runner-init/internal/secret"
	"github.com/runner-init/runner-init/internal/tidy"
)

// Secret returns a credential. It is asked at every use, removal included, so
// the credential can change. An error is retried unless it is marked [Permanent].
type Secret func(context.Context) (string, error)

// StaticSecret returns a secret that is always value.
func StaticSecret(value string) Secret {
	return func(context.Context) (string, error) { return value, nil }
}

// FileSecret returns a secret that is read from a file of at most 1 MiB, in UTF-8 or UTF-16.
func FileSecret(path string) Secret {
	return func(context.Context) (string, error) {
		value, err := secret.ReadFile(path)
		if err != nil {
			return "", fmt.Errorf("its file %w", err)
		}
		return value, nil
	}
}

// Permanent marks an error of a [Secret] that no retry can mend. The
// registration then fails at once, as [Rejected].
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// CredentialKind is what sort of [Credentials] a value holds.
type CredentialKind string

// The kinds of credentials.
const (
	// NoCredentials can only use a registration that is already in the home.
	NoCredentials    CredentialKind = ""
	JITCredentials   CredentialKind = "JIT config"
	AppCredentials   CredentialKind = "GitHub App"
	PATCredentials   CredentialKind = "personal access token"
	TokenCredentials CredentialKind = "registration token"
)

// CanUseAPI reports whether such credentials can make and remove runners at will.
func (k CredentialKind) CanUseAPI() bool { return k == AppCredentials || k == PATCredentials }

// Credentials are the right to register a runner. The zero value is none.
type Credentials struct {
	kind         CredentialKind
	secret       *Secret // A pointer keeps the struct comparable.
	appID        string
	installation Installation
}

// Installation picks an installation of a GitHub App. The zero value is the one on the target.
type Installation struct {
	// ID spares the call that looks the installation up.
	ID int64
	// Account is the organization or user whose installation is looked up.
	Account string
}

// PAT returns credentials from a personal access token, or from any other
// token that the REST API takes, such as one from a token broker.
func PAT(token Secret) Credentials { return Credentials{kind: PATCredentials, secret: &token} }

// App returns the credentials of a GitHub App, given its numeric id or client
// id and its private key in PEM.
func App(id string, key Secret, installation Installation) Credentials {
	return Credentials{kind: AppCredentials, secret: &key, appID: id, installation: installation}
}

// Token returns credentials from a registration token, which lives for an hour.
// They replace any runner of the same name.
func Token(token Secret) Credentials { return Credentials{kind: TokenCredentials, secret: &token} }

// JIT returns credentials from a just-in-time config that a controller made.
// They cannot remove the runner.
func JIT(config Secret) Credentials { return Credentials{kind: JITCredentials, secret: &config} }

// Kind returns what sort of credentials these are.
func (c Credentials) Kind() CredentialKind { return c.kind }

// Abilities say what credentials can do.
type Abilities struct {
	// Replace means that they can make a new registration at any time.
	Replace bool
	// Remove means that they can remove a registration.
	Remove bool
	// Supplied means that a controller made the registration, and can start another runner.
	Supplied bool
}

// Abilities returns what the credentials can do. With none, that is nothing.
func (c Credentials) Abilities() Abilities {
	api := c.kind.CanUseAPI()
	return Abilities{Replace: api, Remove: api || c.kind == TokenCredentials, Supplied: c.kind == JITCredentials}
}

// ask returns the tidied secret. It returns when ctx ends, even if the source does not.
func (c Credentials) ask(ctx context.Context) (string, error) {
	type reply struct {
		value string
		err   error
	}
	replies := make(chan reply, 1)
	go func() {
		value, err := (*c.secret)(ctx)
		replies <- reply{value, err}
	}()
	var got reply
	select {
	case got = <-replies:
	case <-ctx.Done():
		got.err = errors.New("its source did not answer in time")
	}
	if got.err != nil {
		kind := Transient
		if _, permanent := errors.AsType[permanentError](got.err); permanent {
			kind = Rejected
		}
		return "", &Error{
			Kind: kind, Input: InputCredentials,
			Err:    fmt.Errorf("cannot get the %s secret: %w", c.kind, got.err),
			Advice: "Check the source of the secret",
		}
	}
	if len(got.value) > secret.MaxSize {
		return "", c.malformed(secret.ErrTooLarge)
	}
	return tidy.Value(got.value), nil
}

func (c Credentials) token(ctx context.Context) (string, error) {
	token, err := c.ask(ctx)
	if err != nil {
		return "", err
	}
	if err := secret.CheckToken(token); err != nil {
		return "", c.malformed(err)
	}
	return token, nil
}

func (c Credentials) malformed(problem error) *Error {
	return &Error{
		Kind: InvalidConfig, Input: InputCredentials,
		Err:    fmt.Errorf("the %s secret %w", c.kind, problem),
		Advice: "Correct the secret",
	}
}
