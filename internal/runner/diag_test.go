package runner

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/runner-init/runner-init/e2e/sim/samples"
	"github.com/runner-init/runner-init/internal/homefs"
)

const (
	logHeader  = "[2026-01-02 15:04:05Z "
	answered   = logHeader + "VERB GitHubActionsService] Finished GET request to https://b/message?s=1 with status code 202 (x)\n"
	otherWrite = logHeader + "INFO Listener] Version: 2.336.0\n"
	skipped    = logHeader + "INFO Runner] Skipping message Job. Job message not found 'a'.\n"
)

type diagRig struct {
	*testing.T
	home homefs.Dir
	diag *diag
}

func newDiagRig(t *testing.T) *diagRig {
	r := &diagRig{T: t, home: homefs.Dir{Path: t.TempDir()}}
	if err := r.home.Mkdir(DiagFolder); err != nil {
		t.Fatal(err)
	}
	r.diag = newDiag(r.home)
	t.Cleanup(func() { r.diag.close() })
	return r
}

func (r *diagRig) open(name string) *os.File {
	file, err := os.OpenFile(r.home.Join(DiagFolder+"/Runner_"+name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { _ = file.Close() })
	return file
}

// after appends text to a log, and checks what the follower makes of it.
func (r *diagRig) after(log *os.File, text string, want ...Kind) {
	r.Helper()
	if _, err := log.WriteString(text); err != nil {
		r.Fatal(err)
	}
	var got []Kind
	if r.diag.readAll(func(kind Kind) { got = append(got, kind) }); !slices.Equal(got, want) {
		r.Errorf("after %.80q: got the kinds %v, want %v", text, got, want)
	}
}

func TestRealLogs(t *testing.T) {
	for name, want := range map[string][]Kind{
		"diag-healthy.log":        {Logged, Polled, Answered},
		"diag-healthy-legacy.log": {Logged, Polled, Answered},
		"diag-500.log":            {Logged, Polled},
		"diag-unanswered.log":     {Logged, Polled},
	} {
		t.Run(name, func(t *testing.T) {
			r := newDiagRig(t)
			r.after(r.open("1"), string(samples.File(name)), want...)
		})
	}
}

func TestOnlyTheListenersOwnLogCounts(t *testing.T) {
	r := newDiagRig(t)
	own := r.open("1")
	r.after(own, answered, Logged, Polled, Answered)
	r.diag.close()
	r.diag = newDiag(r.home)
	r.after(own, "") // An earlier listener wrote that.

	r.after(own, answered[:50], Logged)
	r.after(own, answered[50:], Logged, Polled, Answered)
	r.after(r.open("2"), otherWrite)
	r.after(own, otherWrite, Logged)

	rotated := r.open("3")
	r.after(rotated, answered, Logged, Polled, Answered)
	r.after(rotated, otherWrite, Logged)
}

func TestLogSurvivesATidyJob(t *testing.T) {
	r := newDiagRig(t)
	own := r.open("1")
	r.after(own, otherWrite+answered, Logged, Polled, Answered)
	if err := errors.Join(own.Truncate(0), r.home.Remove(DiagFolder)); err != nil {
		t.Fatal(err)
	}
	r.after(own, answered, Logged, Polled, Answered)
}

func TestJobNameCannotForgeALostJob(t *testing.T) {
	r := newDiagRig(t)
	own := r.open("1")
	r.after(own, skipped, Logged, JobLost)
	r.after(own, logHeader+"INFO Terminal] WRITE LINE: 2026-01-02 15:04:05Z: Running job: a\n"+skipped, Logged)
}
