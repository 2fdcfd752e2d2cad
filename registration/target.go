package registration

import "github.com/runner-init/runner-init/internal/target"

// Scope is the kind of thing that a runner serves.
type Scope string

// The scopes that GitHub has.
const (
	Repository   = Scope(target.Repository)
	Organization = Scope(target.Organization)
	Enterprise   = Scope(target.Enterprise)
)

// Target is a repository, an organization or an enterprise. The zero value is none.
type Target target.Target

// ParseTarget reads the address of a target on github.com, on ghe.com or on
// Enterprise Server, as a browser or "git remote" shows it. Its errors do not
// quote the address, which may hold a token.
func ParseTarget(address string) (Target, error) {
	t, err := target.Parse(address)
	return Target(t), err
}

// IsZero reports whether t is no target.
func (t Target) IsZero() bool { return t == Target{} }

// Scope returns the kind of the target.
func (t Target) Scope() Scope { return Scope(target.Target(t).Scope()) }

// String returns the target's address in its clean form.
func (t Target) String() string { return target.Target(t).String() }

// APIURL returns the base of the REST API on the target's server.
func (t Target) APIURL() string { return target.Target(t).APIURL() }

func (t Target) is(address string) bool { return target.Target(t).Is(address) }
