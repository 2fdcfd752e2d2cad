package sim

import (
	"context"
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

// RequestUpdate asks every listener of another version to update, now and
// whenever one connects, unless it has updates disabled.
func (g *GitHub) RequestUpdate(update Update) {
	defer g.change()()
	g.update = &update
	g.mail.wake()
}

// asListener finds the runner that a listener speaks for.
func (g *GitHub) asListener(handle func(*request, *runner, wire.Listener) answer) handler {
	return func(r *request) answer {
		in, err := decode[wire.Listener](r)
		found := g.byClientID[in.ClientID]
		if err != nil || found == nil || found.disowns(in) {
			return refusal(http.StatusNotFound, wire.RunnerNotFound)
		}
		return handle(r, found, in)
	}
}

func (r *runner) disowns(in wire.Listener) bool {
	return r.RemovedBy != "" || r.clientID != in.ClientID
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

func (g *GitHub) createSession(req *request, r *runner, in wire.Listener) answer {
	// The death of the previous listener may not have been noticed yet.
	ctx, cancel := context.WithTimeout(req.Context(), g.options.Timing.RetryDelay)
	defer cancel()
	for r.session != 0 && r.session != req.call.Process {
		if !g.await(ctx) {
			return failure(http.StatusConflict, "Conflict")
		}
	}
	if r.disowns(in) || !g.processes[req.call.Process-1].Ended.IsZero() {
		return refusal(http.StatusNotFound, wire.RunnerNotFound)
	}
	r.session, r.Online = req.call.Process, true
	r.Sessions++
	listener := g.processes[r.session-1]
	listener.Runner = r.ID
	return noContent()
}

func (g *GitHub) deleteSession(req *request, r *runner, _ wire.Listener) answer {
	if r.session == req.call.Process {
		g.closeSession(r)
	}
	return noContent()
}

func (g *GitHub) closeSession(r *runner) {
	g.requeueUnacquired(r)
	if r.job != nil && r.job.State == Lost && r.Ephemeral {
		g.removeRunner(r, ByJob)
	}
	r.session, r.job, r.Online, r.Busy = 0, nil, false, false
	g.mail.wake()
}

func (g *GitHub) poll(req *request, r *runner, in wire.Listener) answer {
	ctx, cancel := context.WithTimeout(req.Context(), g.options.Timing.PollHold)
	defer cancel()
	for {
		from, deprecated := g.deprecated[in.Version]
		switch {
		case r.disowns(in):
			return refusal(http.StatusNotFound, wire.RunnerNotFound)
		case r.session != req.call.Process:
			return refusal(http.StatusBadRequest, wire.SessionInvalid)
		case deprecated && !time.Now().Before(from):
			return refusal(http.StatusForbidden, wire.VersionTooOld)
		}
		if message := g.nextMessage(r, in); message != (wire.Message{}) {
			r.Polls++
			return success(http.StatusOK, message)
		}
		if !g.await(ctx) {
			r.Polls++
			return answer{status: http.StatusAccepted}
		}
	}
}

// nextMessage follows from the state of both sides, so a message that is lost is sent again.
func (g *GitHub) nextMessage(r *runner, in wire.Listener) wire.Message {
	switch {
	case g.update != nil && g.update.Version != in.Version && !in.DisableUpdate && !in.Updating:
		return wire.Message{Update: g.update}
	case in.Busy:
		return wire.Message{Cancel: r.job != nil && r.job.CancelledByUser && !in.Cancelling}
	case g.assign(r):
		return wire.Message{Job: &r.job.Assignment}
	default:
		return wire.Message{}
	}
}
