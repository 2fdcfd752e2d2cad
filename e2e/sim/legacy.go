package sim

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// This file is the pipelines service: the legacy flow, and the config refresh of both flows.

func (g *GitHub) routeLegacy(route router) {
	const pool = wire.TasksPath + "pools/{pool}/"
	done := func(*request) answer { return noContent() }
	route("GET "+wire.PipelinesPath+"_apis/connectionData", ConnectionData, g.connectionData)
	route("GET "+wire.TasksPath+"pools", FindGroups, g.asTenant(listPools))
	route("GET "+pool+"agents", FindRunner, g.asTenant(listAgents))
	route("POST "+pool+"agents", Register, g.asTenant(g.addAgent))
	route("PUT "+pool+"agents/{id}", Register, g.asTenant(g.addAgent))
	route("DELETE "+pool+"agents/{id}", Unregister, g.asTenant(g.deleteAgent))
	route("POST "+pool+"sessions", CreateSession, g.asListener(g.createSession))
	route("DELETE "+pool+"sessions/{id}", DeleteSession, g.asListener(g.deleteSession))
	route("DELETE "+pool+"messages/{id}", DeleteMessage, done)
	route("POST "+wire.TasksPath+"agents/{id}/refreshconfig/runner", RefreshConfig, g.asListener(g.refreshedConfig))
	if g.options.Flow == MigratingFlow {
		route("GET "+pool+"messages", MigratedPoll, g.asListener(g.migrate))
	} else {
		route("GET "+pool+"messages", Poll, g.asListener(g.poll))
	}
}

func (r *request) isLegacy() bool { return strings.HasPrefix(r.URL.Path, wire.PipelinesPath) }

// challenge asks for a token. The legacy client sends none until it is asked.
func challenge(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	w.WriteHeader(http.StatusUnauthorized)
}

// legacyException answers with an exception that the client throws in turn.
func legacyException(status int, name, message string) answer {
	const namespace = "Microsoft.TeamFoundation.DistributedTask.WebApi"
	refusal := wire.Refusal{TypeKey: name, TypeName: namespace + "." + name + ", " + namespace, Message: message}
	if name == wire.LegacyExceptions[wire.VersionTooOld] {
		refusal.ErrorCode = 1 // tells it from any other denial
	}
	return success(status, refusal)
}

// connectionData lists the URL templates. The client looks for these very ids, and for this owner.
func (g *GitHub) connectionData(*request) answer {
	const owner = "a85b8835-c1a1-4aac-ae97-1c3d0ba72dbd"
	var definitions []string
	for id, template := range map[string]string{
		"a8c47e17-4d56-4a56-92bb-de7ea7dc65be": "pools/{poolId}",
		"e298ef32-5878-4cab-993c-043836571f42": "pools/{poolId}/agents/{agentId}",
		"134e239e-2df3-4794-a6f6-24f1f19ec8dc": "pools/{poolId}/sessions/{sessionId}",
		"c3a054f6-7a8a-49c0-944e-3a8e5d7adfd7": "pools/{poolId}/messages/{messageId}",
		"13b5d709-74aa-470b-a8e9-bf9f3ded3f18": "agents/{agentId}/refreshconfig/{configType}",
	} {
		definitions = append(definitions, fmt.Sprintf(`{
			"serviceType": "distributedtask", "identifier": %[1]q, "displayName": %[1]q, "locationMappings": [],
			"relativeToSetting": "context", "relativePath": "_apis/distributedtask/%[2]s",
			"resourceVersion": 2, "minVersion": "1.0", "maxVersion": "6.0", "releasedVersion": "0.0"}`, id, template))
	}
	return answer{status: http.StatusOK, body: fmt.Appendf(nil, `{"instanceId": %[1]q, "locationServiceData": {
		"serviceOwner": %[1]q, "lastChangeId": 1, "defaultAccessMappingMoniker": "default",
		"accessMappings": [{"moniker": "default", "accessPoint": %[2]q, "serviceOwner": %[1]q, "virtualDirectory": ""}],
		"serviceDefinitions": [%[3]s]}}`, owner, g.APIURL()+wire.PipelinesPath, strings.Join(definitions, ","))}
}

// asTenant finds the scope of the token from [GitHub.authenticate], or of the
// runner's own, with which configure tests its connection.
func (g *GitHub) asTenant(handle func(*request, *scope) answer) handler {
	return func(r *request) answer {
		if c := g.validCredential(r); c != nil && c.kind == runnerToken {
			return handle(r, c.scope)
		}
		return g.asListener(func(c listenerCall) answer { return handle(r, c.runner.scope) })(r)
	}
}

func legacyList(items []wire.Named) answer {
	return success(http.StatusOK, wire.List{Count: len(items), Value: append([]wire.Named{}, items...)})
}

func listPools(_ *request, s *scope) answer {
	var pools []wire.Named
	for _, member := range s.groups {
		pools = append(pools, wire.Named{ID: member.ID, Name: member.Name, IsInternal: member.Default})
	}
	return legacyList(pools)
}

func listAgents(r *request, s *scope) answer {
	if found := s.runnerNamed(r.URL.Query().Get("agentName")); found != nil {
		return legacyList([]wire.Named{{ID: found.ID, Name: found.Name}})
	}
	return legacyList(nil)
}

func (g *GitHub) addAgent(r *request, s *scope) answer {
	agent, _ := decode[wire.Agent](r)                        // what is malformed has no valid name
	pool, _ := strconv.ParseInt(r.PathValue("pool"), 10, 64) // zero finds no group
	created, refused := g.enrol(r, s, wire.Registration{
		GroupID: pool, Name: agent.Name, Labels: agent.Labels, WorkFolder: agent.WorkFolder,
		Ephemeral: agent.Ephemeral, DisableUpdate: agent.DisableUpdate, Replace: r.Method == http.MethodPut,
	})
	if created == nil {
		return refused
	}
	agent.ID, agent.Authorization.ClientID, agent.Authorization.URL = created.ID, created.clientID, g.APIURL()+wire.TokenPath
	return success(http.StatusOK, agent)
}

func (g *GitHub) deleteAgent(r *request, s *scope) answer {
	found := g.runnerInPath(r, s)
	if found == nil && REST(*r.call) {
		return noContent() // ARC removes every runner, also one that its job has ended
	}
	if found != nil && found.Busy {
		return legacyException(http.StatusBadRequest, "TaskAgentJobStillRunningException",
			fmt.Sprintf("Runner %q is still running a job", found.Name))
	}
	return g.removeOnRequest(found)
}

func (g *GitHub) migrate(listenerCall) answer {
	return success(http.StatusOK, message(wire.MigrationMessage, wire.Migration{BrokerURL: g.APIURL() + wire.BrokerPath}))
}

// PushConfig tells a runner's listener to fetch new settings, which put it in the broker flow.
func (g *GitHub) PushConfig(id int64) {
	defer g.change()()
	r := g.runners[id-1]
	r.inbox = append(r.inbox, message(wire.RefreshMessage, wire.ConfigRefresh{
		RunnerID: fmt.Sprint("owner/scope/group/", id), ConfigType: "runner", ServiceType: "pipelines", URL: g.APIURL() + wire.PipelinesPath,
	}))
	g.mail.wake()
}

func (g *GitHub) refreshedConfig(c listenerCall) answer {
	identity := g.identity(c.runner)
	identity.Legacy = false
	return success(http.StatusOK, wire.RefreshedConfig{Count: 1, File: identity.ConfiguredFiles()[wire.RunnerFile][len(wire.BOM):]})
}
