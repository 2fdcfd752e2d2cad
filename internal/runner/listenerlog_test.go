package runner

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/sim/samples"
	"github.com/runner-init/runner-init/internal/lifecycle"
)

const (
	pollEnded  = "GitHubActionsService] Finished GET request to https://b/message?s=1 with status code "
	emptyPoll  = pollEnded + "202 (x)"
	otherEntry = "Listener] Version: 2.336.0"
	skipped    = "Runner] Skipping message Job. Job message not found 'a'."
)

var (
	logged   = lifecycle.Logged{}
	polled   = lifecycle.Logged{Polled: true}
	answered = lifecycle.Logged{Polled: true, Answered: true}
)

func (r *rig) wantSigns(want ...lifecycle.Logged) {
	r.Helper()
	if r.pass(0); !slices.Equal(r.signs, want) {
		r.Errorf("got the signs %+v, want %+v", r.signs, want)
	}
	r.signs = nil
}

func TestRealLogs(t *testing.T) {
	for name, want := range map[string]lifecycle.Logged{
		"diag-healthy.log":        answered,
		"diag-healthy-legacy.log": answered,
		"diag-500.log":            polled,
		"diag-unanswered.log":     polled,
	} {
		r := newRig(t)
		r.write(r.listenerLog, string(samples.File(name)))
		r.wantSigns(want)
	}
}

func TestOnlyTheListenersOwnLogCounts(t *testing.T) {
	r := newRig(t)
	r.logs(r.listenerLog, emptyPoll)
	r.wantSigns(answered)

	r.observe()
	own := r.create(r.listenerTail, 0)
	r.wantSigns() // An earlier listener wrote what is there.
	r.logs(own, emptyPoll)
	r.wantSigns(answered)

	r.listenerTail.next = r.listenerTail.next.Add(-nameLag) // So that the names below are not in the future.
	foreign, page := r.create(r.listenerTail, 0), r.create(r.listenerTail, 1)
	r.listenerTail.isOwn = func(name string) bool { return strings.HasSuffix(page.Name(), name) }
	r.logs(foreign, emptyPoll)
	r.wantSigns()
	r.logs(page, otherEntry)
	r.wantSigns(logged)
}

func TestLogSurvivesATidyJob(t *testing.T) {
	r := newRig(t)
	r.logs(r.listenerLog, otherEntry, emptyPoll)
	r.wantSigns(answered)
	if err := errors.Join(r.listenerLog.Truncate(0), r.home.Remove(DiagFolder)); err != nil {
		t.Fatal(err)
	}
	r.logs(r.listenerLog, emptyPoll)
	r.wantSigns(answered)
}

func TestJobNameCannotForgeALostJob(t *testing.T) {
	r := newRig(t)
	r.logs(r.listenerLog, skipped, "Terminal] WRITE LINE: "+printedAt+"Running job: a", skipped)
	r.pass(0)
	r.want(lifecycle.JobSkipped{})
}
