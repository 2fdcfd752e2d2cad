//go:build linux

package main

import (
	"net/http"
	"slices"

	"github.com/runner-init/runner-init/e2e/sim"
)

// checkLeftovers goes by the moment of the exit. That a later life removed a runner does not excuse this one.
func checkLeftovers(v *verdict, l *life) {
	for _, r := range l.runners {
		if r.RemovedBy != "" && r.Removed.Before(l.ended) {
			v.cases++
		} else if cause := l.whyLeft(r); cause != "" {
			v.apart[cause]++
		} else {
			v.expect(false, l, "runner %d was still registered at the exit", r.ID)
		}
	}
}

// whyLeft returns what kept a supervisor from removing a runner, or "" if nothing did.
func (l *life) whyLeft(r sim.Runner) string {
	listeners := l.processesOf(sim.Run)
	// An exit tries to remove, and may then wait for the listener.
	lastMoments := l.ended.Add(-removalLimit - dismissLimit - l.slack())
	calls := filter(l.calls, func(c call) bool { return !c.Time.Before(r.CreatedBy.Time) && c.Time.After(lastMoments) })
	tries := filter(calls, func(c call) bool { return !sim.OfRun(c.Call) })
	suffered := func(faults ...fault) int {
		return len(filter(tries, func(c call) bool { return slices.Contains(faults, c.fault) }))
	}
	refusedAsBusy := func(c call) bool {
		return c.Status == http.StatusUnprocessableEntity && len(listeners) > 0 && c.Time.After(listeners[len(listeners)-1].Ended)
	}

	switch {
	case l.kind == suppliedJIT:
		return "no credentials: a supplied JIT config"
	case l.met(revoked) && !l.kind.isApp():
		return "no credentials: the token was revoked"
	case l.kind == registrationToken && len(listeners) == 0:
		return "no credentials: a registration token cannot find a runner without its files"
	case l.kind == registrationToken && l.met(silentExit), !l.made(r) && l.code != 0:
		return "kept on purpose: reused, or perhaps only the clock is wrong"
	case suffered(outage, cutOff) > 0:
		return "API unreachable: outage"
	case slices.ContainsFunc(tries, func(c call) bool { return !c.QuietUntil.IsZero() }): // A slow call can meet a limit too.
		return "API unreachable: rate limit"
	case suffered(hang) > 0, suffered(serverError, lostReply, slowReply) > 1: // One quick failure leaves time to try again.
		return "API unreachable: calls hung or kept failing"
	case l.searchedInVain(r):
		return "API unreachable: the call landed after its time-out and the search for it"
	case slices.ContainsFunc(tries, refusedAsBusy):
		return "GitHub still counted its dead listener as busy"
	default:
		return ""
	}
}

// searchedInVain reports whether the supervisor waited a call out, and then
// looked for its runner before GitHub had made that.
func (l *life) searchedInVain(r sim.Runner) bool {
	searches := filter(l.calls, func(c call) bool { return c.Endpoint == sim.ListRunners })
	if len(searches) == 0 {
		return false
	}
	last := searches[len(searches)-1].Time
	return last.After(l.started.Add(attemptTimeout)) && last.Before(r.CreatedBy.Time.Add(longestDelay+l.stall)) && !l.ran(r)
}
