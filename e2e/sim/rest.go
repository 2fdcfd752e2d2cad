package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"
)

const maxNameLength = 64

type restLabel struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
	Type string `json:"type"`
}

type restRunner struct {
	ID        int64       `json:"id"`
	Name      string      `json:"name"`
	OS        string      `json:"os"`
	Status    string      `json:"status"`
	Busy      bool        `json:"busy"`
	Ephemeral bool        `json:"ephemeral"`
	GroupID   int64       `json:"runner_group_id"`
	Labels    []restLabel `json:"labels"`
}

func (r *runner) rest() restRunner {
	out := restRunner{
		ID: r.ID, Name: r.Name, OS: "Linux", Status: "offline",
		Busy: r.Busy, Ephemeral: r.Ephemeral, GroupID: r.GroupID, Labels: []restLabel{},
	}
	if r.Online {
		out.Status = "online"
	}
	for i, name := range r.Labels {
		label := restLabel{ID: i + 1, Name: name, Type: "custom"}
		if slices.Contains([]string{"self-hosted", "Linux", "X64", "ARM64"}, name) {
			label.Type = "read-only"
		}
		out.Labels = append(out.Labels, label)
	}
	return out
}

func (g *GitHub) generateJITConfig(r *request, s *scope) answer {
	if g.options.NoJITConfig {
		return notFound()
	}
	in, err := decode[struct {
		Name       string   `json:"name"`
		GroupID    int64    `json:"runner_group_id"`
		Labels     []string `json:"labels"`
		WorkFolder string   `json:"work_folder"`
	}](r)
	_, groupExists := s.findGroup(func(c group) bool { return c.ID == in.GroupID })
	switch {
	case err != nil, !validName(in.Name), in.GroupID == 0, len(in.Labels) == 0, len(in.Labels) > 100:
		return failure(http.StatusUnprocessableEntity, "Validation Failed")
	case !groupExists:
		return notFound()
	case s.runnerNamed(in.Name) != nil:
		return nameTaken(in.Name)
	}
	created := g.addRunner(s, Runner{
		Name: in.Name, GroupID: in.GroupID, Labels: in.Labels, WorkFolder: in.WorkFolder,
		Ephemeral: true, CreatedBy: *r.call,
	})
	return success(http.StatusCreated, struct {
		Runner restRunner `json:"runner"`
		Config string     `json:"encoded_jit_config"`
	}{created.rest(), g.issueJITConfig(created)})
}

func nameTaken(name string) answer {
	return failure(http.StatusConflict, fmt.Sprintf("Already exists - A runner with the name %s already exists.", name))
}

func validName(name string) bool {
	return name != "" && utf8.RuneCountInString(name) <= maxNameLength
}

func (g *GitHub) listRunners(r *request, s *scope) answer {
	var listed []restRunner
	name := r.URL.Query().Get("name")
	if name == "" || g.options.NoJITConfig { // an old server is taken not to know the filter either
		for _, member := range s.runners {
			listed = append(listed, member.rest())
		}
		slices.SortFunc(listed, func(a, b restRunner) int { return cmp.Compare(a.ID, b.ID) })
	} else if named := s.runnerNamed(name); named != nil {
		listed = append(listed, named.rest())
	}
	return paginate(r, "runners", listed)
}

func (g *GitHub) runnerInPath(r *request, s *scope) *runner {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // zero finds no runner
	return g.runnerIn(s, id)
}

func (g *GitHub) getRunner(r *request, s *scope) answer {
	if found := g.runnerInPath(r, s); found != nil {
		return success(http.StatusOK, found.rest())
	}
	return notFound()
}

func (g *GitHub) deleteRunner(r *request, s *scope) answer {
	return g.removeOnRequest(g.runnerInPath(r, s))
}

func (g *GitHub) removeOnRequest(r *runner) answer {
	switch {
	case r == nil:
		return notFound()
	case r.Busy:
		return failure(http.StatusUnprocessableEntity,
			fmt.Sprintf("Bad request - Runner %s is currently running a job and cannot be deleted.", r.Name))
	default:
		g.removeRunner(r, ByRequest)
		return noContent()
	}
}

// Deprecate sets the time from which GitHub refuses the polls of a runner version.
func (g *GitHub) Deprecate(version string, from time.Time) {
	defer g.change()()
	g.deprecated[version] = from
	g.mail.wake()
}

func (g *GitHub) getDeprecation(r *request, _ *scope) answer {
	if g.options.NoJITConfig {
		return notFound()
	}
	out := struct {
		Version      string     `json:"runner_version"`
		Registration *time.Time `json:"registration_deprecates_at"`
		Runtime      *time.Time `json:"runtime_deprecates_at"`
	}{Version: r.PathValue("version")}
	if from, ok := g.deprecated[out.Version]; ok {
		out.Registration, out.Runtime = &from, &from
	}
	return success(http.StatusOK, out)
}
