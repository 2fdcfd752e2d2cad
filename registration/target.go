package registration

import (
	"strings"

	"github.com/runner-init/runner-init/internal/github"
)

// Scope is the kind of thing that a runner serves.
type Scope string

// The scopes that GitHub has.
const (
	Repository   = Scope(github.Repository)
	Organization = Scope(github.Organization)
	Enterprise   = Scope(github.Enterprise)
)

// Target is a repository, an organization or an enterprise. The zero value is none.
type Target github.Target

// ParseTarget reads the address of a target on github.com, on ghe.com or on
// Enterprise Server, as a browser or "git remote" shows it. Its errors do not
// quote the address, which may hold a token.
func ParseTarget(address string) (Target, error) {
	t, err := github.ParseTarget(address)
	return Target(t), err
}

// IsZero reports whether t is no target.
func (t Target) IsZero() bool { return t == Target{} }

// Scope returns the kind of the target.
func (t Target) Scope() Scope { return Scope(github.Target(t).Scope()) }

// String returns the target's address in its clean form.
func (t Target) String() string { return github.Target(t).String() }

// APIURL returns the base of the REST API on the target's server.
func (t Target) APIURL() string { return github.Target(t).APIURL() }

// is reports whether address names this target. GitHub ignores letter case.
func (t Target) is(address string) bool {
	other, err := ParseTarget(address)
	return err == nil && strings.EqualFold(t.String(), other.String())
}
