package sim

import (
	"net/http"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// registrationRoutes serves configure and remove. Some paths are those of the REST API, with other rules.
func (g *GitHub) registrationRoutes() *http.ServeMux {
	mux, route := g.newRoutes()
	route("POST "+wire.AuthenticatePath, Authenticate, g.withRunnerToken(scopeInBody, g.authenticate))
	route("POST "+wire.RegisterPath, Register, g.withRunnerToken(scopeInBody, g.register))
	for _, p := range scopePatterns {
		inPath := (*request).scopeInPath
		route("GET "+p+"/actions/runner-groups", FindGroups, g.withRunnerToken(inPath, findGroups))
		route("GET "+p+"/actions/runners", FindRunner, g.withRunnerToken(inPath, g.listRunners))
		route("DELETE "+p+"/actions/runners/{id}", Unregister, g.withRunnerToken(inPath, g.deleteRunner))
	}
	return mux
}

func scopeInBody(r *request) Scope {
	in, _ := decode[wire.Registration](r) // without a URL, no scope is found
	return Scope(wire.ScopeOfURL(in.URL))
}

// withRunnerToken checks the token of configure or remove. One that is unknown,
// expired or made for another URL gets a 404.
func (g *GitHub) withRunnerToken(target func(*request) Scope, handle func(*request, *scope) answer) handler {
	return func(r *request) answer {
		c := g.validCredential(r)
		if c == nil || c.kind != runnerToken || c.scope != g.findScope(target(r)) {
			return notFound()
		}
		return handle(r, c.scope)
	}
}

func (g *GitHub) authenticate(_ *request, s *scope) answer {
	return success(http.StatusOK, wire.Tenant{
		URL: g.APIURL() + wire.PipelinesPath, UseV2Flow: g.options.Flow == BrokerFlow,
		TokenSchema: "OAuthAccessToken", Token: g.mint(unsignedJWT, credential{kind: runnerToken, scope: s}).Token,
	})
}

func findGroups(_ *request, s *scope) answer {
	return success(http.StatusOK, struct {
		Count  int     `json:"total_count"`
		Groups []group `json:"runner_groups"`
	}{len(s.groups), s.groups})
}

func (g *GitHub) register(r *request, s *scope) answer {
	in, _ := decode[wire.Registration](r) // scopeInBody has read it
	created, refused := g.enrol(r, s, in)
	if created == nil {
		return refused
	}
	out := wire.Registered{ID: created.ID, Name: created.Name}
	out.Authorization.URL, out.Authorization.ServerURL = g.APIURL()+wire.TokenPath, g.APIURL()+wire.BrokerPath
	out.Authorization.ClientID = created.clientID
	return success(http.StatusOK, out)
}

// enrol makes or replaces a runner for configure, in either flow. If it cannot, it returns the refusal.
func (g *GitHub) enrol(r *request, s *scope, in wire.Registration) (*runner, answer) {
	_, groupExists := s.findGroup(func(c group) bool { return c.ID == in.GroupID })
	holder := s.runnerNamed(in.Name)
	switch {
	case !validName(in.Name):
		return nil, failure(http.StatusUnprocessableEntity, "Validation Failed")
	case !groupExists:
		return nil, notFound()
	case holder == nil:
		holder = g.addRunner(s, Runner{Name: in.Name, CreatedBy: *r.call})
	case !in.Replace:
		return nil, nameTaken(in.Name)
	default:
		// GitHub hands the registration over even if its runner is online.
		holder.Replaced++
		g.requeueUnacquired(holder)
		holder.job, holder.spent = nil, false
		g.closeSession(holder)
		g.issueClientID(holder)
	}
	holder.Labels = nil
	for _, label := range in.Labels {
		holder.Labels = append(holder.Labels, label.Name)
	}
	holder.GroupID, holder.WorkFolder = in.GroupID, in.WorkFolder
	holder.Ephemeral, holder.DisableUpdate = in.Ephemeral, in.DisableUpdate
	return holder, answer{}
}
