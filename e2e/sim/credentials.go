package sim

import (
	"crypto/rand"
	"net/http"
	"time"
)

// PAT is a personal access token that is valid from the start.
const PAT = "ghp_good"

// Access is what a PAT or an App may do with runners.
type Access int

// The levels of access.
const (
	FullAccess Access = iota
	ReadOnly          // writes are refused with 403
	NoAccess          // every scope looks like a 404
)

type credentialKind int

const (
	personalToken credentialKind = iota
	installationToken
	runnerToken // for configure and remove
)

type credential struct {
	kind    credentialKind
	access  Access
	scope   *scope    // of a runner token
	expires time.Time // on GitHub's clock; zero means never
}

// AddPAT makes a personal access token valid.
func (g *GitHub) AddPAT(token string, access Access) {
	defer g.change()()
	g.credentials[token] = &credential{kind: personalToken, access: access}
}

// NewRegistrationToken returns a token for RUNNER_TOKEN.
func (g *GitHub) NewRegistrationToken(in Scope) string {
	defer g.change()()
	return g.mint("A", credential{kind: runnerToken, scope: g.findScope(in)}).Token
}

// Revoke ends a token of any kind, as its expiry would.
func (g *GitHub) Revoke(token string) {
	defer g.change()()
	if c := g.credentials[token]; c != nil {
		c.expires = g.now()
	}
}

// Secrets returns every token that has been valid and every JIT config that was handed out.
func (g *GitHub) Secrets() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	var secrets []string
	for token := range g.credentials {
		secrets = append(secrets, token)
	}
	for _, r := range g.runners {
		if r.jitConfig != "" {
			secrets = append(secrets, r.jitConfig)
		}
	}
	return secrets
}

type mintedToken struct {
	Token     string    `json:"token"`
	ExpiresAt time.Time `json:"expires_at"`
}

func (g *GitHub) mint(prefix string, c credential) mintedToken {
	token := prefix + rand.Text()
	c.expires = g.now().Add(g.options.TokenLife)
	g.credentials[token] = &c
	return mintedToken{token, c.expires}
}

func (g *GitHub) validCredential(r *request) *credential {
	c := g.credentials[r.call.Credential]
	if c == nil || !c.expires.IsZero() && !g.now().Before(c.expires) {
		return nil
	}
	return c
}

// scoped checks the token, the quota and the scope of a REST call.
func (g *GitHub) scoped(handle func(*request, *scope) answer) handler {
	return func(r *request) answer {
		c := g.validCredential(r)
		if c == nil || c.kind == runnerToken {
			return failure(http.StatusUnauthorized, "Bad credentials")
		}
		return g.quota.spend(g.now(), func() answer {
			return g.inScope(r, func(s *scope) answer {
				switch {
				case c.access == NoAccess:
					return notFound()
				case c.access == ReadOnly && r.Method != http.MethodGet,
					c.kind == installationToken && s.name.isEnterprise():
					return c.forbidden(s)
				default:
					return handle(r, s)
				}
			})
		})
	}
}

func (c *credential) forbidden(s *scope) answer {
	holder := "personal access token"
	if c.kind == installationToken {
		holder = "integration"
	}
	permission := "organization_self_hosted_runners=write"
	if s.name.isRepo() {
		permission = "administration=write"
	}
	return failure(http.StatusForbidden, "Resource not accessible by "+holder).
		with("X-Accepted-GitHub-Permissions", permission)
}

func (g *GitHub) createRunnerToken(_ *request, s *scope) answer {
	return success(http.StatusCreated, g.mint("A", credential{kind: runnerToken, scope: s}))
}
