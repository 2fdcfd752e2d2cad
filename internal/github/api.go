package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-github/v62/github"

	"github.com/runner-init/runner-init/internal/secret"
)

// The calls are made by path, because go-github has them for only some scopes.

// maxPages covers the 10,000 runners of a full group, and ends a list that has no end.
const maxPages = 100

func (c *Client) about(method, rest string) request {
	return request{method: method, path: c.target.apiPath(rest)}
}

// RegistrationToken returns a new token for "configure".
func (c *Client) RegistrationToken(ctx context.Context) (string, error) {
	r := c.about(http.MethodPost, "/actions/runners/registration-token")
	got, err := call[github.RegistrationToken](ctx, c, r)
	if err == nil && secret.CheckToken(got.body.GetToken()) != nil {
		return "", incomplete(r, "token")
	}
	return got.body.GetToken(), err
}

// CheckRegistrationToken makes the first call of "configure", which only exchanges the token.
func (c *Client) CheckRegistrationToken(ctx context.Context, token string) error {
	_, err := send[struct{}](ctx, c, "RemoteAuth", token, request{
		method: http.MethodPost, path: "actions/runner-registration", role: roleToken,
		body: map[string]string{"url": c.target.String(), "runner_event": "register"},
	})
	return err
}

const (
	// DeprecationNotice is how long before a version's end a warning is due.
	DeprecationNotice = 21 * 24 * time.Hour
	// DeprecationEvery is how often to ask.
	DeprecationEvery = 24 * time.Hour
)

// Deprecation is when GitHub stops taking a runner version. A date is zero until it is announced.
type Deprecation struct {
	// Registration ends new registrations, and Runtime the jobs of those that exist.
	Registration time.Time `json:"registration_deprecates_at"`
	Runtime      time.Time `json:"runtime_deprecates_at"`
}

// Deprecation asks about a version. Not every server has the call.
func (c *Client) Deprecation(ctx context.Context, version string) (Deprecation, error) {
	got, err := call[Deprecation](ctx, c, c.about(http.MethodGet, "/actions/runners/deprecations/"+version))
	return got.body, err
}

// DeleteRunner counts a runner that is already gone as removed.
func (c *Client) DeleteRunner(ctx context.Context, id int64) error {
	r := c.about(http.MethodDelete, fmt.Sprintf("/actions/runners/%d", id))
	r.role = roleRemoval
	_, err := call[struct{}](ctx, c, r)
	if e := Detail(err); e.Status == http.StatusNotFound && e.Kind == Rejected && !e.Unsent {
		return nil
	}
	return AsRemoval(err)
}

// AsRemoval gives a 422 the meaning that it has for a removal.
func AsRemoval(err error) error {
	if e := Detail(err); e.Status == http.StatusUnprocessableEntity && !e.Unsent {
		e.Kind, e.Advice = Busy, "GitHub counts the runner as busy: it can be removed once its job has ended or expired"
	}
	return err
}

// FindRunner returns nil if no runner has the name. It compares names itself,
// since a server may ignore the filter.
func (c *Client) FindRunner(ctx context.Context, name string) (*github.Runner, error) {
	return find(ctx, c, "/actions/runners?name="+url.QueryEscape(name)+"&",
		func(page github.Runners) []*github.Runner { return page.Runners },
		func(runner *github.Runner) bool { return strings.EqualFold(runner.GetName(), name) })
}

// find returns the first match in a list of several pages, or nil.
func find[Page, Item any](ctx context.Context, c *Client, list string, items func(Page) []*Item, match func(*Item) bool) (*Item, error) {
	for page := 1; page <= maxPages; page++ {
		r := c.about(http.MethodGet, fmt.Sprintf("%sper_page=100&page=%d", list, page))
		got, err := call[*Page](ctx, c, r)
		if err != nil {
			return nil, err
		}
		if got.body == nil {
			return nil, incomplete(r, "list")
		}
		for _, item := range items(*got.body) {
			if item != nil && match(item) {
				return item, nil
			}
		}
		if got.nextPage == 0 {
			break
		}
	}
	return nil, nil
}

// CurrentTarget returns the target under the name that it has now. The API
// redirects from an old name, but "configure" is not known to accept one.
func (c *Client) CurrentTarget(ctx context.Context) Target {
	if !c.redirected.Load() || c.target.Scope() != Repository || c.auth == nil {
		return c.target
	}
	got, _ := call[struct {
		FullName string `json:"full_name"`
	}](ctx, c, c.about(http.MethodGet, "")) // Without an answer, the name stays.
	if renamed := c.target; renamed.setPath(strings.Split(got.body.FullName, "/")) == nil && renamed.scope == Repository {
		return renamed
	}
	return c.target
}

// Reach reports whether a connection to the API can be made. It sends no credentials.
func (c *Client) Reach(ctx context.Context) error {
	probe, err := http.NewRequestWithContext(ctx, http.MethodHead, c.base.String(), nil)
	if err != nil {
		return err
	}
	response, err := c.http.Transport.RoundTrip(probe)
	if err != nil {
		return c.unanswered("configure", err)
	}
	return response.Body.Close()
}
