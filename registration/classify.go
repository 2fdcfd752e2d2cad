package registration

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/tidy"
)

// This is the one place that decides whether a failure can pass, and what to
// advise. It goes by status and headers first: GitHub's words are no interface.

// role is what a call is for, which changes what its refusal means. Zero is a call about runners.
type role int

const (
	// roleApp calls are signed by the App's key.
	roleApp role = iota + 1
	// roleToken calls carry a registration token.
	roleToken
)

const (
	adviceNetwork    = "Check the network, DNS and proxy between the runner and GitHub"
	adviceNotTheAPI  = "Check that the address is that of GitHub's REST API, and that no proxy answers in its place"
	adviceUntrusted  = "Give the certificate of the CA that signed the server's, and check this node's clock"
	adviceDeprecated = "Use an image with a current runner"
	adviceHome       = "Check that the runner's home is writable and has space, and that the image can run the listener"
)

type classifier struct {
	target      Target
	credentials CredentialKind
}

// answer is a reply that was not the expected one, to us or to "configure".
type answer struct {
	what      string
	role      role
	status    int
	header    http.Header
	message   string
	requestID string
}

func (a answer) says(phrase string) bool { return strings.Contains(strings.ToLower(a.message), phrase) }

func (a answer) describe() error {
	text := fmt.Sprintf("%s got %d %s", a.what, a.status, http.StatusText(a.status))
	if message := tidy.Line(a.message, 300); message != "" && message != http.StatusText(a.status) {
		text += ": " + strings.TrimSuffix(message, ".")
	}
	if a.requestID != "" {
		text += " (request id " + tidy.Line(a.requestID, 64) + ")"
	}
	return errors.New(text)
}

func (a answer) isRateLimit() bool {
	refused := a.status == http.StatusForbidden && (quotaIsSpent(a.header) || a.header.Get("Retry-After") != "")
	return refused || a.status == http.StatusTooManyRequests || a.status < http.StatusInternalServerError && a.says("rate limit")
}

func (c classifier) answered(a answer) *Error {
	e := &Error{Kind: Rejected, Err: a.describe(), Status: a.status, RequestID: a.requestID}
	switch {
	case a.isRateLimit():
		e.Kind, e.wait = RateLimited, namedWait(a.header)
		e.Advice = "GitHub's rate limit is used up: start fewer runners at once, or use a GitHub App, which has a limit of its own"
	case a.status < http.StatusMultipleChoices:
		e.Kind, e.Input, e.Advice = Transient, InputAPIURL, adviceNotTheAPI
	case a.status >= http.StatusInternalServerError, a.status == http.StatusRequestTimeout:
		e.Kind, e.Advice = Transient, "GitHub is failing: see its status page, and try again later"
		if a.header.Get("Retry-After") != "" {
			e.wait = namedWait(a.header)
		}
	case a.status == http.StatusConflict:
		e.Kind, e.nameTaken = Transient, true
	case a.status == http.StatusUnauthorized, a.status == http.StatusNotFound && a.role == roleToken:
		e.Input, e.Advice = c.adviseUnauthorized(a)
	case a.status == http.StatusForbidden:
		e.Input, e.Advice = c.adviseForbidden(a)
	case a.status == http.StatusNotFound && a.role == roleApp:
		e.Input, e.Advice = InputTarget, fmt.Sprintf("Install the App on %v, and check that address and any installation id", c.target)
	case a.status == http.StatusNotFound:
		e.Input = InputTarget
		e.Advice = fmt.Sprintf("Either %v does not exist, or the %s has no access to it: check the address, and %s", c.target, c.credentials, c.needs())
	case a.status == http.StatusProxyAuthRequired:
		e.Input, e.Advice = InputProxy, "Give the proxy's credentials in its address"
	case a.status == http.StatusUnprocessableEntity && a.says("max limit"):
		e.Input, e.Advice = InputGroup, "Remove the offline runners that fill the group, or use another group"
	case a.status == http.StatusUnprocessableEntity:
		e.Advice = "Check the runner's name, labels, group and work folder"
	default:
		e.Input, e.Advice = InputAPIURL, adviceNotTheAPI
	}
	return e
}

func (c classifier) adviseUnauthorized(a answer) (Input, string) {
	switch {
	case a.role == roleApp:
		return InputCredentials, "Check the App's id, and that the private key is a current one of that App"
	case a.role == roleToken && c.credentials == TokenCredentials:
		return InputCredentials, fmt.Sprintf("The registration token has expired (it lives one hour) or is not for %v: make a new one, or use an App or a PAT", c.target)
	case a.role == roleToken:
		return InputTarget, fmt.Sprintf("A new registration token was refused: check that %v is the current address", c.target)
	default:
		return InputCredentials, "The token is wrong, expired or revoked: replace it"
	}
}

func (c classifier) adviseForbidden(a answer) (Input, string) {
	switch accepted := a.header.Get("X-Accepted-GitHub-Permissions"); {
	case a.header.Get("X-GitHub-SSO") != "" || a.says("saml"):
		return InputCredentials, "Authorize the token for the organization's single sign-on (SAML)"
	case a.says("ip allow list"):
		return "", "Add the runner's outgoing address to the IP allow list"
	case a.says("suspended"):
		return InputCredentials, "Lift the suspension of the App's installation, or of the token's owner"
	case a.role == roleToken:
		return InputTarget, fmt.Sprintf("Check that %v allows self-hosted runners, from this address", c.target)
	case accepted != "":
		return InputCredentials, fmt.Sprintf("Grant the %s the permission %s: %s", c.credentials, tidy.Line(accepted, 200), c.needs())
	case strings.TrimSpace(a.message) == "":
		return InputTarget, fmt.Sprintf("Check that self-hosted runners are not switched off for %v, and %s", c.target, c.needs())
	default:
		return InputCredentials, "A permission is missing: " + c.needs()
	}
}

// needs names the permission that registering takes.
func (c classifier) needs() string {
	fineGrained, classic := `"Administration: write"`, "repo"
	switch c.target.scope {
	case Enterprise:
		return "an enterprise takes a classic token with the scope manage_runners:enterprise"
	case Organization:
		fineGrained, classic = `"Self-hosted runners: write"`, "admin:org"
	case Repository:
	}
	if c.credentials == AppCredentials {
		return "the App needs " + fineGrained
	}
	return fmt.Sprintf("an admin's token needs %s, or the classic scope %s", fineGrained, classic)
}

// unanswered classifies a request that got no reply.
func (classifier) unanswered(what, host string, err error) *Error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	e := &Error{Kind: Rejected, Err: fmt.Errorf("%s did not reach %s: %w", what, host, err), unsent: true}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case untrusted:
		e.Input, e.Advice = InputCAFile, adviceUntrusted
	case errors.Is(err, errProxyRefused):
		e.Input, e.Advice = InputProxy, "Check the proxy's credentials, and that it allows "+host
	case errors.Is(err, errForeignRedirect), errors.Is(err, http.ErrSchemeMismatch):
		e.Input, e.Advice = InputAPIURL, adviceNotTheAPI
	case errors.Is(err, context.DeadlineExceeded):
		e.Kind, e.Advice, e.unsent = Transient, adviceNetwork, false
		e.Err = fmt.Errorf("%s timed out with no answer from %s", what, host)
	default:
		opErr, ok := errors.AsType[*net.OpError](err)
		e.Kind, e.Advice, e.unsent = Transient, adviceNetwork, ok && (opErr.Op == "dial" || opErr.Op == "proxyconnect")
	}
	return e
}

// failedCommand classifies a failure of "configure" or "remove".
func (c classifier) failedCommand(command string, err error) *Error {
	failure, ok := errors.AsType[*runner.CommandError](err)
	if !ok {
		return detail(err)
	}
	e := &Error{Kind: Rejected, Err: failure}
	switch failure.Fault {
	case runner.FaultHTTP:
		return c.answered(answer{what: command, role: roleToken, status: failure.Status, message: failure.Body, requestID: failure.RequestID})
	case runner.FaultTLS:
		e.Err = fmt.Errorf("the listener does not trust %s: %w", c.target.host, failure)
		e.Input, e.Advice = InputCAFile, adviceUntrusted
	case runner.FaultNameTaken:
		e.Kind, e.nameTaken = Transient, true
	case runner.FaultUnknownGroup:
		e.Input, e.Advice = InputGroup, "Name a runner group that exists"
	case runner.FaultBadInput:
		e.Input, e.Advice = InputTarget, "Check the address and the token"
	case runner.FaultDeprecated:
		e.Kind, e.Advice = Deprecated, adviceDeprecated
	case runner.FaultLocal:
		e.Kind, e.Input, e.Advice = LocalFault, InputHome, adviceHome
	case runner.FaultUnknown:
		e.Kind, e.Advice = Transient, adviceNetwork
	}
	return e
}

func localFault(err error) *Error {
	return &Error{Kind: LocalFault, Input: InputHome, Err: fmt.Errorf("cannot write the runner's files: %w", err), Advice: adviceHome}
}
