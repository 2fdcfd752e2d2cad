package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// Scope is what runners belong to, as it appears in API paths.
type Scope string

// The scopes that exist from the start.
const (
	Repo       Scope = "repos/acme/app"
	Org        Scope = "orgs/acme"
	Enterprise Scope = "enterprises/acme-corp"
)

// URL returns the scope's address on github.com, for RUNNER_URL.
func (s Scope) URL() string {
	if s.isEnterprise() {
		return "https://github.com/" + string(s)
	}
	_, name, _ := strings.Cut(string(s), "/")
	return "https://github.com/" + name
}

func (s Scope) isRepo() bool       { return strings.HasPrefix(string(s), "repos/") }
func (s Scope) isEnterprise() bool { return strings.HasPrefix(string(s), "enterprises/") }

type scope struct {
	id      int
	name    Scope
	formers []Scope
	groups  []group
	runners map[string]*runner // the registered ones, by lower-case name
}

type group struct {
	ID        int64  `json:"id"`
	Name      string `json:"name"`
	Default   bool   `json:"default"`
	Inherited bool   `json:"inherited"`
}

// AddScope creates a repository, organization or enterprise whose default group has id 1.
func (g *GitHub) AddScope(name Scope) {
	defer g.change()()
	g.scopes = append(g.scopes, &scope{
		id: len(g.scopes) + 1, name: name,
		groups:  []group{{ID: 1, Name: "Default", Default: true}},
		runners: map[string]*runner{},
	})
}

// Rename renames a repository. The old name then redirects.
func (g *GitHub) Rename(from, to Scope) {
	defer g.change()()
	s := g.findScope(from)
	s.name, s.formers = to, append(s.formers, from)
}

// AddGroup creates a runner group and returns its id.
func (g *GitHub) AddGroup(in Scope, name string) int64 {
	defer g.change()()
	s := g.findScope(in)
	id := s.groups[len(s.groups)-1].ID + 1
	s.groups = append(s.groups, group{ID: id, Name: name})
	return id
}

// SetDefaultGroupID leaves a scope with its default group alone, under an id other than 1.
func (g *GitHub) SetDefaultGroupID(in Scope, id int64) {
	defer g.change()()
	g.findScope(in).groups = []group{{ID: id, Name: "Default", Default: true}}
}

// findScope looks a scope up by its name, a former name or repositories/ID.
func (g *GitHub) findScope(name Scope) *scope {
	for _, s := range g.scopes {
		if name.equal(s.name) || name == s.byID() || slices.ContainsFunc(s.formers, name.equal) {
			return s
		}
	}
	return nil
}

func (s Scope) equal(other Scope) bool { return strings.EqualFold(string(s), string(other)) }

func (s *scope) byID() Scope { return Scope("repositories/" + strconv.Itoa(s.id)) }

func (s *scope) findGroup(match func(group) bool) (group, bool) {
	if i := slices.IndexFunc(s.groups, match); i >= 0 {
		return s.groups[i], true
	}
	return group{}, false
}

func (r *request) scopeInPath() Scope {
	kind, _, _ := strings.Cut(r.URL.Path[1:], "/")
	return Scope(strings.TrimSuffix(kind+"/"+r.PathValue("a")+"/"+r.PathValue("b"), "/"))
}

// inScope answers with handle for the scope in the request's path, if it exists and has not moved.
func (g *GitHub) inScope(r *request, handle func(*scope) answer) answer {
	name := r.scopeInPath()
	s := g.findScope(name)
	switch {
	case s == nil:
		return notFound()
	case slices.ContainsFunc(s.formers, name.equal):
		status := http.StatusTemporaryRedirect
		if r.Method == http.MethodGet {
			status = http.StatusMovedPermanently
		}
		location := r.base + strings.Replace(r.URL.RequestURI(), string(name), string(s.byID()), 1)
		return failure(status, "Moved Permanently").with("Location", location)
	default:
		return handle(s)
	}
}

func listGroups(r *request, s *scope) answer {
	if s.name.isRepo() {
		return notFound()
	}
	return paginate(r, "runner_groups", s.groups)
}

func paginate[T any](r *request, field string, items []T) answer {
	query := r.URL.Query()
	number := func(name string) int {
		n, _ := strconv.Atoi(query.Get(name)) // GitHub ignores what is not a number
		return max(n, 0)
	}
	size, page := min(cmp.Or(number("per_page"), 30), 100), max(number("page"), 1)
	from, to := min((page-1)*size, len(items)), min(page*size, len(items))
	listed := success(http.StatusOK, append([]T{}, items[from:to]...))
	listed.body = fmt.Appendf(nil, `{"total_count":%d,%q:%s}`, len(items), field, listed.body)
	if to == len(items) {
		return listed
	}
	query.Set("page", strconv.Itoa(page+1))
	return listed.with("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, r.base, r.URL.Path, query.Encode()))
}
