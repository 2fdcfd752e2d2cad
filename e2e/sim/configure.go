package sim

import (
	"net/http"
	"strings"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// withRunnerToken checks the token of configure or remove. One that is unknown,
// expired or made for another URL gets a 404.
func (g *GitHub) withRunnerToken(handle func(*request, *scope, wire.Registration) answer) handler {
	return func(r *request) answer {
		in, err := decode[wire.Registration](r)
		c := g.validCredential(r)
		if err != nil || c == nil || c.kind != runnerToken || c.scope != g.findScope(scopeOfURL(in.URL)) {
			return notFound()
		}
		return handle(r, c.scope, in)
	}
}

func refusal(status int, kind wire.RefusalKind) answer {
	return success(status, wire.Refusal{Kind: kind})
}

func authenticate(*request, *scope, wire.Registration) answer { return noContent() }

func (g *GitHub) register(r *request, s *scope, in wire.Registration) answer {
	member, found := s.findGroup(func(c group) bool {
		return strings.EqualFold(c.Name, in.Group) || in.Group == "" && c.Default
	})
	holder := s.runnerNamed(in.Name)
	switch {
	case !validName(in.Name):
		return failure(http.StatusUnprocessableEntity, "Validation Failed")
	case !found:
		return refusal(http.StatusNotFound, wire.GroupNotFound)
	case holder == nil:
		holder = g.addRunner(s, Runner{Name: in.Name, CreatedBy: *r.call})
	case !in.Replace:
		return refusal(http.StatusConflict, wire.NameTaken)
	default:
		// GitHub hands the registration over even if its runner is online.
		holder.Replaced++
		holder.spent = false
		g.closeSession(holder)
		g.issueClientID(holder)
	}
	holder.GroupID, holder.Labels, holder.WorkFolder = member.ID, in.Labels, in.WorkFolder
	holder.Ephemeral, holder.DisableUpdate = in.Ephemeral, in.DisableUpdate
	return success(http.StatusOK, g.identity(holder))
}

func (g *GitHub) unregister(_ *request, s *scope, in wire.Registration) answer {
	return g.removeOnRequest(g.runnerIn(s, in.ID))
}
