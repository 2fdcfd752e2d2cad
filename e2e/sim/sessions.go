package sim

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// unsignedJWT starts the tokens that the runner parses. It checks no signature, so random text may follow.
var unsignedJWT = base64.RawURLEncoding.EncodeToString([]byte(`{"typ":"JWT","alg":"none"}`)) + "." +
	base64.RawURLEncoding.EncodeToString([]byte(`{"iss":"sim","aud":"sim","nbf":0,"exp":4070908800}`)) + "."

// session is one listener's hold on a runner.
type session struct {
	id       string
	process  ProcessID // zero for a real listener
	polls    int       // how many are open
	lastSeen time.Time
	updating bool // it has been asked to
}

// The kinds of thing that have a UUID.
const (
	sessionKind = iota + 1
	jobKind
	planKind
	timelineKind
	stepKind
)

func uuid(kind, n int) string { return fmt.Sprintf("%08d-0000-4000-8000-%012d", kind, n) }

// issueAccessToken goes by the client id in the listener's JWT, and does not check its signature.
func (g *GitHub) issueAccessToken(r *request) answer {
	form, _ := url.ParseQuery(string(r.body)) // what is malformed names no client
	var claims jwt.RegisteredClaims
	_, _, err := jwt.NewParser().ParseUnverified(form.Get("client_assertion"), &claims)
	if found := g.byClientID[claims.Subject]; err != nil || found == nil || found.disowns(claims.Subject) {
		return success(http.StatusBadRequest, wire.Refusal{OAuthError: wire.InvalidClient})
	}
	token := unsignedJWT + rand.Text()
	g.accessTokens[token] = claims.Subject
	return success(http.StatusOK, wire.AccessToken{Token: token, Type: "JWT", ExpiresIn: 3000})
}

// listenerCall is a request of a listener, with the runner that its token was issued for.
type listenerCall struct {
	*request
	runner   *runner
	clientID string
}

func (g *GitHub) asListener(handle func(listenerCall) answer) handler {
	return func(r *request) answer {
		clientID, known := g.accessTokens[r.call.Credential]
		if !known {
			return failure(http.StatusUnauthorized, "Unauthorized")
		}
		return handle(listenerCall{r, g.byClientID[clientID], clientID})
	}
}

func (r *runner) disowns(clientID string) bool { return r.RemovedBy != "" || r.clientID != clientID }

func (c listenerCall) disowned() bool { return c.runner.disowns(c.clientID) }

// refuse answers in the words of the caller's flow.
func (c listenerCall) refuse(status int, kind wire.RefusalKind, message string) answer {
	if c.isLegacy() {
		return legacyException(status, wire.LegacyExceptions[kind], message)
	}
	return success(status, wire.Refusal{Source: wire.BrokerSource, Status: status, Kind: kind, ErrorMessage: message})
}

func (c listenerCall) runnerNotFound() answer {
	return c.refuse(http.StatusNotFound, wire.RunnerNotFound, "Runner not found.")
}

func (g *GitHub) createSession(c listenerCall) answer {
	// The death of the previous listener may not have been noticed yet.
	ctx, cancel := context.WithTimeout(c.Context(), g.options.Timing.RetryDelay)
	defer cancel()
	r, caller := c.runner, c.call.Process
	for g.isHeld(r.session, caller) {
		if !g.await(ctx) {
			return legacyException(http.StatusConflict, "TaskAgentSessionConflictException", "A session for this runner already exists.")
		}
	}
	if c.disowned() || caller != 0 && !g.processes[caller-1].Ended.IsZero() {
		return c.runnerNotFound()
	}
	if r.session != nil && r.session.process == 0 {
		g.loseJob(r)
	}
	r.session = &session{id: uuid(sessionKind, g.requests), process: caller, lastSeen: time.Now()}
	r.Online = true
	r.Sessions++
	if caller != 0 {
		g.processes[caller-1].Runner = r.ID
	}
	return success(http.StatusOK, wire.Session{ID: r.session.id})
}

// isHeld reports whether a session keeps the caller from opening its own.
func (g *GitHub) isHeld(s *session, caller ProcessID) bool {
	switch {
	case s == nil:
		return false
	case s.process != 0:
		return s.process != caller
	default:
		return s.polls > 0 || time.Since(s.lastSeen) < g.options.Linger
	}
}

func (g *GitHub) deleteSession(c listenerCall) answer {
	if r := c.runner; r.clientID == c.clientID && r.session != nil && r.session.process == c.call.Process {
		g.closeSession(r)
		g.loseJob(r)
	}
	return noContent()
}

func (g *GitHub) closeSession(r *runner) {
	if g.options.Timing.Pickup == 0 {
		g.requeueUnacquired(r)
	}
	r.session, r.Online, r.Busy = nil, false, r.job != nil && r.RemovedBy == ""
	g.mail.wake()
}
