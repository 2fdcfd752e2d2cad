package sim

import (
	"context"
	"fmt"
	"net/http"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// This file is the service behind ARC's runner scale sets. A GitHub has at most
// one scale set, in [Repo], and every queued job is assigned to it.

// The endpoints that ARC's controller and listener call. They get their token
// from [RegistrationToken] and [Authenticate], and remove runners at [Unregister].
const (
	ManageScaleSet    Endpoint = "manage-scale-set"
	ScaleSetSession   Endpoint = "scale-set-session"
	ScaleSetPoll      Endpoint = "scale-set-poll"
	ScaleSetJITConfig Endpoint = "scale-set-jitconfig"
)

const (
	scaleSetsPath     = wire.PipelinesPath + "_apis/runtime/runnerscalesets"
	scaleSetQueuePath = scaleSetsPath + "/1/queue"
)

type scaleSet struct {
	ID        int    `json:"id"`
	Name      string `json:"name"`
	GroupID   int    `json:"runnerGroupId"`
	GroupName string `json:"runnerGroupName"`

	// told counts, for each job, how many of its [jobNews] the listener has been sent.
	told map[JobID]int
}

// scaleSetStatistics is what ARC scales by.
type scaleSetStatistics struct {
	Assigned int `json:"totalAssignedJobs"`
	Running  int `json:"totalRunningJobs"`
}

// jobNews is a message to ARC's listener.
type jobNews struct {
	Type       string `json:"messageType"`
	RequestID  JobID  `json:"runnerRequestId"`
	JobID      string `json:"jobId"`
	RunnerID   int64  `json:"runnerId,omitempty"`
	RunnerName string `json:"runnerName,omitempty"`
}

func (g *GitHub) routeScaleSets(route router) {
	const one = scaleSetsPath + "/1"
	add := func(pattern string, endpoint Endpoint, handle handler) {
		route(pattern, endpoint, g.asTenant(func(r *request, _ *scope) answer {
			if g.scaleSet == nil {
				return notFound()
			}
			return handle(r)
		}))
	}
	done := func(*request) answer { return noContent() }
	get := func(*request) answer { return success(http.StatusOK, g.scaleSet) }

	route("GET "+scaleSetsPath, ManageScaleSet, g.asTenant(g.listScaleSets))
	route("POST "+scaleSetsPath, ManageScaleSet, g.asTenant(g.createScaleSet))
	add("GET "+one, ManageScaleSet, get)
	add("PATCH "+one, ManageScaleSet, get)
	add("DELETE "+one, ManageScaleSet, g.deleteScaleSet)
	add("POST "+one+"/sessions", ScaleSetSession, g.openScaleSetSession)
	add("PATCH "+one+"/sessions/{id}", ScaleSetSession, g.openScaleSetSession)
	add("DELETE "+one+"/sessions/{id}", ScaleSetSession, done)
	add("GET "+scaleSetQueuePath, ScaleSetPoll, g.pollScaleSet)
	add("DELETE "+scaleSetQueuePath+"/{id}", ScaleSetSession, done)
	add("POST "+one+"/generatejitconfig", ScaleSetJITConfig, g.generateScaleSetConfig)
}

func (g *GitHub) listScaleSets(*request, *scope) answer {
	if g.scaleSet == nil {
		return legacyList(nil)
	}
	return legacyList([]wire.Named{{ID: int64(g.scaleSet.ID), Name: g.scaleSet.Name}})
}

func (g *GitHub) createScaleSet(r *request, _ *scope) answer {
	set, err := decode[scaleSet](r)
	if err != nil {
		return failure(http.StatusBadRequest, err.Error())
	}
	g.scaleSet = &scaleSet{ID: 1, Name: set.Name, GroupID: 1, GroupName: "Default", told: map[JobID]int{}}
	return success(http.StatusOK, g.scaleSet)
}

func (g *GitHub) deleteScaleSet(*request) answer {
	g.scaleSet = nil
	return noContent()
}

func (g *GitHub) openScaleSetSession(r *request) answer {
	return success(http.StatusOK, struct {
		ID         string             `json:"sessionId"`
		ScaleSet   *scaleSet          `json:"runnerScaleSet"`
		Statistics scaleSetStatistics `json:"statistics"`
		QueueURL   string             `json:"messageQueueUrl"`
		QueueToken string             `json:"messageQueueAccessToken"`
	}{uuid(sessionKind, g.requests), g.scaleSet, g.scaleSetStatistics(), g.APIURL() + scaleSetQueuePath, r.call.Credential})
}

func (g *GitHub) scaleSetStatistics() (statistics scaleSetStatistics) {
	for _, job := range g.jobs {
		if job.Ended.IsZero() {
			statistics.Assigned++
		}
		if job.State == Running {
			statistics.Running++
		}
	}
	return statistics
}

// pollScaleSet holds the request of ARC's listener until a job has changed.
func (g *GitHub) pollScaleSet(r *request) answer {
	set := g.scaleSet
	ctx, cancel := context.WithTimeout(r.Context(), g.options.Timing.PollHold)
	defer cancel()
	for expired := false; r.Context().Err() == nil; expired = !g.await(ctx) {
		var untold []jobNews
		for _, job := range g.jobs {
			news := g.newsOf(job)
			untold, set.told[job.ID] = append(untold, news[set.told[job.ID]:]...), len(news)
		}
		if len(untold) > 0 {
			g.messages++
			return success(http.StatusOK, struct {
				ID         int                `json:"messageId"`
				Type       string             `json:"messageType"`
				Statistics scaleSetStatistics `json:"statistics"`
				Body       string             `json:"body"`
			}{g.messages, "RunnerScaleSetJobMessages", g.scaleSetStatistics(), string(wire.Encode(untold))})
		}
		if expired {
			return answer{status: http.StatusAccepted}
		}
	}
	return answer{} // the listener has hung up
}

// newsOf returns all that has happened to a job so far.
func (g *GitHub) newsOf(job *JobRecord) []jobNews {
	item := jobNews{Type: "JobAssigned", RequestID: job.ID, JobID: job.UUID()}
	news := []jobNews{item}
	if !job.Started.IsZero() {
		item.Type, item.RunnerID, item.RunnerName = "JobStarted", job.RunnerID, g.runners[job.RunnerID-1].Name
		news = append(news, item)
	}
	if !job.Ended.IsZero() {
		item.Type = "JobCompleted"
		news = append(news, item)
	}
	return news
}

// KillNextJITConfig removes the next runner of the scale set as soon as it is
// made, so that its pod starts with a dead config.
func (g *GitHub) KillNextJITConfig() {
	defer g.change()()
	g.killNextConfig = true
}

func (g *GitHub) generateScaleSetConfig(r *request) answer {
	in, _ := decode[struct{ Name, WorkFolder string }](r) // what is malformed has no name
	repo := g.findScope(Repo)
	if in.Name == "" || repo.runnerNamed(in.Name) != nil {
		return legacyException(http.StatusConflict, "TaskAgentExistsException", fmt.Sprintf("The name %q is not free.", in.Name))
	}
	created := g.addRunner(repo, Runner{
		Name: in.Name, WorkFolder: in.WorkFolder, Ephemeral: true, Labels: []string{g.scaleSet.Name}, CreatedBy: *r.call,
	})
	config := g.issueJITConfig(created)
	if g.killNextConfig {
		g.killNextConfig = false
		g.removeRunner(created, ByGitHub)
	}
	type reference struct {
		wire.Named
		ScaleSetID int `json:"runnerScaleSetId"`
	}
	return success(http.StatusOK, struct {
		Runner reference `json:"runner"`
		Config string    `json:"encodedJITConfig"`
	}{reference{wire.Named{ID: created.ID, Name: created.Name}, g.scaleSet.ID}, config})
}
