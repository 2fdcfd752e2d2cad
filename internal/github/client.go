// Package github is a client of GitHub's REST API for self-hosted runners. It
// authenticates, keeps to rate limits, and says of each failure whether it can
// pass. It retries nothing that can, and knows no runner's home.
package github

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v62/github"
	"github.com/hashicorp/go-hclog"
	"golang.org/x/net/http/httpproxy"

	"github.com/runner-init/runner-init/internal/buildinfo"
	"github.com/runner-init/runner-init/internal/secret"
)

// Config describes a [Client].
type Config struct {
	Target Target
	// APIURL is the base of the REST API. The default is the target's.
	APIURL string
	// Auth is nil where there is only a registration token, which makes no REST call.
	Auth    Auth
	Proxies httpproxy.Config
	// ExtraCAs is PEM that is trusted beside the system's CAs.
	ExtraCAs []byte
	Log      hclog.Logger
}

// Client makes calls about one target, from any goroutine.
type Client struct {
	target Target
	auth   Auth
	base   *url.URL
	http   *http.Client
	log    hclog.Logger

	limit rateLimit
	// skew is how far the server's clock is ahead of ours, as a time.Duration.
	skew atomic.Int64
	// redirected is set once an answer has come from another path.
	redirected atomic.Bool
	// groupIDs caches the id of each runner group by its name, with "" for the default one.
	groupIDs sync.Map
}

// New returns a client, and makes no call. Each fault is an [*Error] of kind [InvalidConfig].
func New(config Config) (client *Client, faults []error) {
	transport, err := newTransport(config.Proxies, config.ExtraCAs)
	if err != nil {
		faults = append(faults, &Error{Kind: InvalidConfig, Input: InputProxy, Err: err})
	}
	address := cmp.Or(config.APIURL, config.Target.APIURL())
	base, err := url.Parse(strings.TrimRight(address, "/") + "/")
	if address != "" && (err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" || base.User != nil || base.RawQuery != "") {
		faults = append(faults, &Error{Kind: InvalidConfig, Input: InputAPIURL, Err: errors.New("is not a plain web address; use one such as https://HOST/api/v3")})
	}
	return &Client{
		target: config.Target, auth: config.Auth, base: base, log: config.Log,
		http: &http.Client{Transport: transport, CheckRedirect: checkRedirect},
	}, faults
}

// Host returns the host of the API.
func (c *Client) Host() string { return c.base.Host }

// CloseIdleConnections frees the connections that earlier calls have left.
func (c *Client) CloseIdleConnections() { c.http.CloseIdleConnections() }

// ServerTime returns the time by the server's clock, as its last answer showed it.
func (c *Client) ServerTime() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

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
func call[T any](ctx context.Context, c *Client, r request) (reply[T], error) {
	token, err := c.auth.token(ctx, c, "")
	if err != nil {
		return reply[T]{}, unsent(err)
	}
	got, err := send[T](ctx, c, "Bearer", token, r)
	if Detail(err).Status == http.StatusUnauthorized {
		if fresh, err := c.auth.token(ctx, c, token); err != nil {
			return reply[T]{}, unsent(err)
		} else if fresh != token {
			return send[T](ctx, c, "Bearer", fresh, r)
		}
	}
	return got, err
}

// send makes one request, unless a rate limit forbids it.
func send[T any](ctx context.Context, c *Client, scheme, token string, r request) (reply[T], error) {
	var got reply[T]
	if err := c.CheckLimit(); err != nil {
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
		return got, c.unanswered(r.String(), err)
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		c.skew.Store(int64(time.Until(date)))
	}
	if remaining, err := strconv.Atoi(response.Header.Get("X-RateLimit-Remaining")); err == nil {
		c.limit.remaining.Store(&remaining)
	}
	if response.Request.URL.Path != httpRequest.URL.Path {
		c.redirected.Store(true)
	}
	if err == nil {
		c.limit.refusals.Store(0)
		got.nextPage = response.NextPage
		return got, nil
	}
	return got, c.limit.note(c.answered(Answer{
		What:      r.String(),
		Status:    response.StatusCode,
		Message:   secret.Redact(messageOf(err), token),
		RequestID: response.Header.Get("X-GitHub-Request-Id"),
		role:      r.role,
		header:    response.Header,
	}), namedWait(response.Header))
}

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
