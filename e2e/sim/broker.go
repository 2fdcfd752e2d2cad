package sim

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// Update asks listeners to update themselves.
type Update = wire.Update

// The outcomes of a self-update, other than success.
const (
	UpdateFails        = wire.UpdateFails
	UpdateKeepsVersion = wire.UpdateKeepsVersion
)

func (g *GitHub) routeBroker(route router) {
	route("POST "+wire.TokenPath, OAuthToken, g.issueAccessToken)
	route("POST "+wire.BrokerPath+"session", CreateSession, g.asListener(g.createSession))
	route("DELETE "+wire.BrokerPath+"session", DeleteSession, g.asListener(g.deleteSession))
	route("GET "+wire.BrokerPath+"message", Poll, g.asListener(g.poll))
	route("POST "+wire.BrokerPath+"acknowledge", Acknowledge, g.asListener(g.acknowledge))
	route("GET "+wire.DownloadPath, Download, g.download)
}

// RequestUpdate asks every listener of another version to update, now and
// whenever one connects, unless it has updates disabled.
func (g *GitHub) RequestUpdate(update Update) {
	defer g.change()()
	g.update = &update
	g.mail.wake()
}

func (g *GitHub) download(*request) answer {
	if g.update == nil {
		return notFound()
	}
	return answer{status: http.StatusOK, body: g.update.Archive}.with("Content-Type", "application/gzip")
}

// await gives up the lock until there is mail. It reports false once ctx is done.
func (g *GitHub) await(ctx context.Context) bool {
	mail := g.mail.next()
	g.mu.Unlock()
	defer g.mu.Lock()
	select {
	case <-mail:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// listenerState is what a poll says of its listener.
type listenerState struct {
	sessionID, version string
	busy, mayUpdate    bool
}

// poll holds a listener's request until there is a message for it.
func (g *GitHub) poll(c listenerCall) answer {
	query := c.URL.Query()
	in := listenerState{
		sessionID: query.Get("sessionId"), version: query.Get("runnerVersion"),
		busy: query.Get("status") == "Busy", mayUpdate: query.Get("disableUpdate") != "true",
	}
	r := c.runner
	if s := r.session; s != nil {
		s.polls++
		defer func() { s.polls, s.lastSeen = s.polls-1, time.Now() }()
	}
	ctx, cancel := context.WithTimeout(c.Context(), g.options.Timing.PollHold)
	defer cancel()
	for expired := false; c.Context().Err() == nil; expired = !g.await(ctx) {
		if refusal, refused := g.refusePoll(c, in); refused {
			return refusal
		}
		if message, found := g.nextMessage(c, in, expired); found {
			r.Polls++
			g.messages++
			message.ID = g.messages
			return success(http.StatusOK, message)
		}
		if expired {
			r.Polls++
			return answer{status: http.StatusAccepted}
		}
	}
	return answer{} // the listener has hung up, and must not be given a message
}

func (g *GitHub) refusePoll(c listenerCall, in listenerState) (refusal answer, refused bool) {
	r := c.runner
	from, deprecated := g.deprecated[in.version]
	switch {
	case r.RemovedBy == ByJob && in.busy && !g.options.Eager:
		return answer{}, false
	case c.disowned():
		return c.runnerNotFound(), true
	case r.session == nil || r.session.id != in.sessionID:
		return c.refuse(http.StatusBadRequest, wire.SessionInvalid, "The session is not valid."), true
	case deprecated && !time.Now().Before(from) && !g.hasUpdateFor(in):
		message := fmt.Sprintf("Runner version v%s is deprecated and cannot receive messages.", in.version)
		return c.refuse(http.StatusForbidden, wire.VersionTooOld, message), true
	default:
		return answer{}, false
	}
}

func (g *GitHub) hasUpdateFor(in listenerState) bool {
	return g.update != nil && g.update.Version != in.version && in.mayUpdate
}

// nextMessage returns what a listener has yet to hear. In place of an empty
// answer, it repeats a hand-over or a cancellation that has had no effect.
func (g *GitHub) nextMessage(c listenerCall, in listenerState, repeat bool) (next wire.Message, found bool) {
	r, job := c.runner, c.runner.job
	takesJobs := !in.busy || g.options.Eager
	switch {
	case r.RemovedBy != "":
		return next, false
	case len(r.inbox) > 0:
		next, r.inbox = r.inbox[0], r.inbox[1:]
		return next, true
	case g.hasUpdateFor(in) && !r.session.updating:
		r.session.updating = true
		return message(wire.UpdateMessage, wire.UpdateRequest{
			Version: g.update.Version, OS: "linux-x64", URL: g.APIURL() + wire.DownloadPath,
			Checksum: fmt.Sprintf("%x", sha256.Sum256(g.update.Archive)), Script: *g.update,
		}), true
	case job != nil && job.State == Running && job.CancelledByUser && (job.cancellations == 0 || repeat):
		job.cancellations++
		timeout := time.Time{}.Add(g.options.Timing.CancelTimeout).Format(time.TimeOnly)
		return message(wire.CancelMessage, wire.Cancellation{JobID: job.UUID(), Timeout: timeout}), true
	case takesJobs && (g.assign(r) || repeat && job != nil && job.State == Assigned):
		return message(wire.JobRequestMessage, wire.JobRequest{
			ID: r.job.UUID(), RunService: g.APIURL() + wire.RunPath, Acknowledge: !c.isLegacy(),
		}), true
	default:
		return next, false
	}
}

func message[T any](kind wire.MessageType, body T) wire.Message {
	return wire.Message{Type: kind, Body: string(wire.Encode(body))}
}

func (g *GitHub) acknowledge(c listenerCall) answer {
	job := c.runner.job
	if job == nil || job.State != Assigned || job.Mishap != Withdrawn {
		return noContent()
	}
	g.finish(job, Skipped)
	return c.refuse(http.StatusNotFound, wire.JobNotFound, "The job was not found.")
}
