package registration

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v62/github"

	"github.com/runner-init/runner-init/internal/secret"
)

// The calls are made by path, because go-github has them for only some scopes.

// maxPages covers the 10,000 runners of a full group, and ends a list that has no end.
const maxPages = 100

func (c *client) about(method, rest string) request {
	return request{method: method, path: c.classifier.target.apiPath(rest)}
}

func (c *client) registrationToken(ctx context.Context) (string, error) {
	r := c.about(http.MethodPost, "/actions/runners/registration-token")
	got, err := call[github.RegistrationToken](ctx, c, r)
	if err == nil && secret.CheckToken(got.body.GetToken()) != nil {
		return "", incomplete(r, "token")
	}
	return got.body.GetToken(), err
}

func (c *client) generateJITConfig(ctx context.Context, runner github.GenerateJITConfigRequest) (string, error) {
	r := c.about(http.MethodPost, "/actions/runners/generate-jitconfig")
	r.body = runner
	got, err := call[github.JITRunnerConfig](ctx, c, r)
	if err == nil && got.body.GetEncodedJITConfig() == "" {
		return "", incomplete(r, "config")
	}
	return got.body.GetEncodedJITConfig(), err
}

// deleteRunner counts a runner that is already gone as removed.
func (c *client) deleteRunner(ctx context.Context, id int64) error {
	_, err := call[struct{}](ctx, c, c.about(http.MethodDelete, fmt.Sprintf("/actions/runners/%d", id)))
	if e := detail(err); e.Status == http.StatusNotFound && !e.unsent {
		return nil
	}
	return asRemoval(err)
}

// asRemoval gives a 422 the meaning that it has for a removal.
func asRemoval(err error) error {
	if e := detail(err); e.Status == http.StatusUnprocessableEntity && !e.unsent {
		e.Kind, e.Advice = Busy, "GitHub counts the runner as busy: it can be removed once its job has ended or expired"
	}
	return err
}

// findRunner returns nil if no runner has the name. It compares names itself,
// since a server may ignore the filter.
func (c *client) findRunner(ctx context.Context, name string) (*github.Runner, error) {
	return find(ctx, c, "/actions/runners?name="+url.QueryEscape(name)+"&",
		func(page github.Runners) []*github.Runner { return page.Runners },
		func(runner *github.Runner) bool { return strings.EqualFold(runner.GetName(), name) })
}

func (c *client) findGroup(ctx context.Context, match func(*github.RunnerGroup) bool) (*github.RunnerGroup, error) {
	return find(ctx, c, "/actions/runner-groups?",
		func(page github.RunnerGroups) []*github.RunnerGroup { return page.RunnerGroups }, match)
}

// find returns the first match in a list of several pages, or nil.
func find[Page, Item any](ctx context.Context, c *client, list string, items func(Page) []*Item, match func(*Item) bool) (*Item, error) {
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

// currentTarget returns the target under the name that it has now. The API
// redirects from an old name, but "configure" is not known to accept one.
func (c *client) currentTarget(ctx context.Context) Target {
	target := c.classifier.target
	if !c.redirected || target.scope != Repository {
		return target
	}
	got, err := call[struct {
		FullName string `json:"full_name"`
	}](ctx, c, c.about(http.MethodGet, ""))
	renamed := target
	if err != nil || renamed.setPath(strings.Split(got.body.FullName, "/")) != nil || renamed.scope != Repository {
		return target
	}
	return renamed
}

// reach reports whether a connection to the API can be made. It sends no credentials.
func (c *client) reach(ctx context.Context) error {
	probe, err := http.NewRequestWithContext(ctx, http.MethodHead, c.base.String(), nil)
	if err != nil {
		return err
	}
	response, err := c.http.Transport.RoundTrip(probe)
	if err != nil {
		return c.classifier.unanswered("configure", c.base.Host, err)
	}
	return response.Body.Close()
}
