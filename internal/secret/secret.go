// Package secret reads and checks credentials. No error that it returns shows one.
package secret

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/runner-init/runner-init/internal/tidy"
	"github.com/runner-init/runner-init/internal/userfile"
)

// MaxSize is the size in bytes past which a value cannot be a credential.
const MaxSize = 1 << 20

// ErrTooLarge reports a value of more than [MaxSize] bytes.
var ErrTooLarge = errors.New("is larger than 1 MiB, so it cannot be a credential")

// ReadFile returns the tidied content of a secret file. Its errors leave out
// the path, where people sometimes put the secret itself.
func ReadFile(path string) (string, error) {
	data, err := userfile.Read(os.OpenFile, path, MaxSize)
	if errors.Is(err, userfile.ErrTooLarge) {
		return "", ErrTooLarge
	} else if err != nil {
		return "", fmt.Errorf("cannot be read (%w)", errors.Unwrap(err))
	}
	value := tidy.Value(tidy.Text(data))
	if value == "" {
		return "", errors.New("is empty")
	}
	return value, nil
}

// CheckToken reports whether a tidied value can be sent as a bearer token.
// GitHub promises no length and no alphabet, so none is assumed.
func CheckToken(token string) error {
	switch {
	case token == "":
		return errors.New("is empty")
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New("has a space, a line break or a foreign character inside; it must hold the token alone")
	}
	return nil
}

// IsAPIToken reports whether a value starts as GitHub's API tokens do, which
// a registration token never does.
func IsAPIToken(value string) bool {
	for _, prefix := range []string{"ghp_", "github_pat_", "gho_", "ghu_", "ghs_"} {
		if strings.HasPrefix(value, prefix) {
			return true
		}
	}
	return false
}

// Redact hides a secret in text from a server or a child, which may echo it.
func Redact(text, secret string) string {
	if secret == "" {
		return text
	}
	return strings.ReplaceAll(text, secret, "***")
}
