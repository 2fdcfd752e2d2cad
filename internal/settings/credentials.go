package settings

import (
	"errors"
	"fmt"
	"strings"

	"github.com/runner-init/runner-init/internal/secret"
	"github.com/runner-init/runner-init/registration"
)

// loadCredentials checks every secret that is given, and picks the one that wins.
func (e *environment) loadCredentials() {
	// A JIT config that does not decode is no fault of the settings: it has an exit code of its own.
	jit := e.secret(JITConfig, func(string) error { return nil })
	key := e.secret(AppKey, func(pem string) error {
		_, err := secret.ParseKey(pem)
		return err
	})
	pat := e.secret(PAT, secret.CheckToken)
	patIsSound := pat != nil && !e.isAtFault(PAT)
	token := e.secret(Token, func(token string) error {
		if secret.IsAPIToken(token) && !patIsSound {
			return fmt.Errorf("holds a personal access token, not a registration token; give it as %s", PAT)
		}
		return secret.CheckToken(token)
	})

	switch id, hasID := e.Sources[AppID]; {
	case hasID && key == nil:
		e.fault(AppKey, string(AppKey), "is not set, though "+id+" is; give the App's private key")
	case !hasID && key != nil:
		e.fault(AppID, string(AppID), "is not set, though "+e.Sources[AppKey]+" is; give the App's id")
	}

	for _, choice := range []struct {
		name        Name
		credentials registration.Credentials
	}{
		{JITConfig, registration.JIT(jit)},
		{AppKey, registration.App(e.appID, key, e.installation)},
		{PAT, registration.PAT(pat)},
		{Token, registration.Token(token)},
	} {
		if e.has(choice.name) {
			e.Registration.Credentials, e.CredentialSource = choice.credentials, e.Sources[choice.name]
			return
		}
	}
}

// secret returns the source of a secret that is given, after checking its present value.
func (e *environment) secret(name Name, check func(string) error) registration.Secret {
	given := e.given[name]
	if given.text == "" {
		return nil
	}
	source, value, subject := registration.StaticSecret(given.text), given.text, ""
	var err error
	if given.isPath {
		source, subject = registration.FileSecret(given.text), describeFile(given.text)
		value, err = secret.ReadFile(given.text)
	}
	switch {
	case placeholder.MatchString(given.text):
		subject, err = "", errors.New(unexpanded)
	case err != nil:
	case len(value) > secret.MaxSize:
		err = secret.ErrTooLarge
	case placeholder.MatchString(value):
		err = errors.New(unexpanded)
	case !given.isPath && looksLikePath(value):
		err = fmt.Errorf("holds a path; give that as %s%s", name, fileSuffix)
	default:
		err = check(value)
	}
	if err != nil {
		e.fault(name, given.variable, subject+err.Error())
	}
	return source
}

// describeFile shows the path only if it is one: people put the secret itself there.
func describeFile(path string) string {
	if looksLikePath(path) {
		return "names " + path + ", which "
	}
	return "must be the path of a file, and the one that it names "
}

func looksLikePath(text string) bool {
	return len(text) < 256 && !strings.Contains(text, "\n") && (strings.HasPrefix(text, "/") || strings.HasPrefix(text, "./"))
}

func (e *environment) isAtFault(name Name) bool {
	for _, fault := range e.Faults {
		if fault.Setting == name {
			return true
		}
	}
	return false
}
