package registration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/buildinfo"
	"github.com/runner-init/runner-init/internal/secret"
)

// client makes REST calls, and keeps what their answers teach about the server.
type client struct {
	base        *url.URL
	http        *http.Client
	credentials Credentials
	classifier  classifier
	log         hclog.Logger
	limit       rateLimit
	app         appSession
	// skew is how far the server's clock is ahead of ours.
	skew time.Duration
	// redirected is set once an answer has come from another path.
	redirected bool
}

// request is one REST call.
type request struct {
	method, path string
	// body is sent as JSON. It has the type that go-github takes.
	body any
	role role
}

func (r request) String() string {
	path, _, _ := strings.Cut(r.path, "?")
	return r.method + " " + path
}

// reply is a successful answer.
type reply[T any] struct {
	body     T
	nextPage int
}

// call makes a request with the credentials. After a 401 it tries once more, if
// they now give another token: repeating a bad one can lock its owner out.
func call[T any](ctx context.Context, c *client, r request) (reply[T], error) {
	token, err := c.token(ctx)
	if err != nil {
		return reply[T]{}, err
	}
	got, err := send[T](ctx, c, "Bearer", token, r)
	if detail(err).Status == http.StatusUnauthorized {
		c.app.token = ""
		fresh, freshErr := c.token(ctx)
		if freshErr != nil {
			return reply[T]{}, freshErr
		}
		if fresh != token {
			return send[T](ctx, c, "Bearer", fresh, r)
		}
	}
	return got, err
}

func (c *client) token(ctx context.Context) (string, error) {
	get := c.credentials.token
	if c.credentials.kind == AppCredentials {
		get = c.installationToken
	}
	token, err := get(ctx)
	detail(err).unsent = true // Whatever failed, it was not the call that the token is for.
	return token, err
}

// send makes one request, unless a rate limit forbids it.
func send[T any](ctx context.Context, c *client, scheme, token string, r request) (reply[T], error) {
	var got reply[T]
	if err := c.limit.check(); err != nil {
		return got, err
	}
	// A go-github client that has seen a rate limit makes up refusals by our
	// clock, often for far too long. So none lives for more than a call.
	api := github.NewClient(c.http)
	api.BaseURL, api.UserAgent = c.base, "runner-init/"+buildinfo.Version()
	httpRequest, err := api.NewRequest(r.method, r.path, r.body)
	if err != nil {
		return got, fmt.Errorf("cannot build %v: %w", r, err)
	}
	httpRequest.Header.Set("Authorization", scheme+" "+token)

	response, err := api.Do(ctx, httpRequest, &got.body)
	if response == nil || response.Response == nil {
		return got, c.classifier.unanswered(r.String(), c.base.Host, err)
	}
	c.learnFrom(httpRequest, response.Response)
	if err == nil {
		c.limit.passed()
		got.nextPage = response.NextPage
		return got, nil
	}
	return got, c.limit.note(c.classifier.answered(answer{
		what:      r.String(),
		role:      r.role,
		status:    response.StatusCode,
		header:    response.Header,
		message:   secret.Redact(messageOf(err), token),
		requestID: response.Header.Get("X-GitHub-Request-Id"),
	}))
}

func (c *client) learnFrom(asked *http.Request, response *http.Response) {
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.skew = time.Until(date)
	}
	c.limit.observe(response.Header)
	c.redirected = c.redirected || response.Request.URL.Path != asked.URL.Path
}

func (c *client) serverTime() time.Time { return time.Now().Add(c.skew) }

// messageOf returns the server's own words, or why its answer could not be read.
func messageOf(err error) string {
	if e, ok := errors.AsType[*github.ErrorResponse](err); ok {
		words := []string{e.Message}
		for _, item := range e.Errors {
			words = append(words, item.Field, item.Code, item.Message)
		}
		return strings.Join(words, " ")
	}
	if e, ok := errors.AsType[*github.RateLimitError](err); ok {
		return e.Message
	}
	if e, ok := errors.AsType[*github.AbuseRateLimitError](err); ok {
		return "secondary rate limit: " + e.Message
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return "the reply is larger than 2 MiB"
	}
	return "the reply is not the JSON that was expected"
}

// incomplete reports a successful answer without the part that was asked for.
func incomplete(r request, missing string) *Error {
	return &Error{
		Kind: Transient, Input: InputAPIURL,
		Err:    fmt.Errorf("the answer to %v has no %s", r, missing),
		Advice: adviceNotTheAPI,
	}
}
