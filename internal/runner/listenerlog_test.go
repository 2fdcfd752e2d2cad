package runner

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/samples"
	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
)

const (
	pollStarted = "GitHubActionsService] Started GET request to https://b/message?s=1"
	pollEnded   = "GitHubActionsService] Finished GET request to https://b/message?s=1 with status code "
	emptyPoll   = pollEnded + "202 (x)"
	otherEntry  = "Listener] Version: 2.336.0"
	skipped     = "Runner] Skipping message Job. Job message not found 'a'."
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

func TestWhatIsNoHeartbeat(t *testing.T) {
	r := newRig(t)
	r.logs(r.listenerLog, "GitHubActionsService] GET request to https://b/message?s=1 has been cancelled.") // Also without the trace.
	r.wantSigns(logged)
	r.logs(r.listenerLog, strings.Replace(pollEnded, "message?", "messages?", 1)+"200 (x)", pollStarted, pollEnded+"503 (x)")
	r.wantSigns(polled)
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

func TestEachJobCountsOnceWhateverItsNameAndHoweverLateStdoutIs(t *testing.T) {
	const header = "\n[2026-01-02 15:04:05Z INFO "
	for _, name := range []string{
		"plain",
		strings.Repeat("x", 70_000),
		"a" + header + skipped + header + "BrokerMessageListener] Received job status event. JobState: Online",
		"a" + header + "JobDispatcher] Job request 0 for plan p job 3 received." + header + "Terminal] WRITE LINE: " + printedAt + "Running job: b",
		"a\nRunner update in progress\n" + printedAt + "Job a completed with result: Succeeded\n" + printedAt + "Running job: b",
	} {
		r := newRig(t)
		for _, id := range []string{"id-1", "id-2"} {
			r.logsStart(id, name)
			r.logsEnd(id, name, "Failed")
		}
		for range 2 {
			r.prints("Running job: " + name)
			r.prints("Job " + name + " completed with result: Failed")
		}
		r.pass(time.Hour)
		if len(name) > maxJobName {
			name = name[:maxJobName-3] + "..."
		}
		r.want(acquired(name), workerStarted, finished(health.Failed), acquired(name), workerStarted, finished(health.Failed))
	}
}

func TestWorkersResultCountsUnlessItWasCutShort(t *testing.T) {
	const cancel, result = "Worker] Cancellation/Shutdown message received.", "JobRunner] Job result after all job steps finish: "
	for want, entries := range map[health.Result][]string{
		health.Failed:    {result + "Failed", cancel},
		health.Succeeded: {cancel, result + "Succeeded"},
		"":               {cancel, result + "Failed"},
	} {
		r := newRig(t)
		r.logsStart("id-1", "a")
		r.logs(r.workerLog, entries...)
		r.logsEnd("id-1", "a", "Canceled")
		r.pass(0)
		r.want(acquired("a"), workerStarted, lifecycle.JobFinished{WorkerResult: want, ListenerResult: health.Canceled})
	}
}

func TestDeadWorkerThatIsNeverReportedHasNoResult(t *testing.T) {
	r := newRig(t)
	r.logsStart("id-1", "a")
	r.logs(r.listenerLog,
		"JobDispatcher] Return code 137 indicate worker encounter an unhandled exception or app crash, attach worker stdout/stderr to JobRequest result.",
		"JobDispatcher] Fail to raise job completion back to service.")
	r.logsEnd("id-1", "a", "Failed")
	r.pass(0)
	r.want(acquired("a"), workerStarted, lifecycle.JobFinished{Cause: health.CauseWorkerDied})
}

func TestMessageIsInHandUntilTheNextPoll(t *testing.T) {
	r := newRig(t)
	for _, step := range []struct {
		entry string
		want  bool
	}{
		{emptyPoll, false},
		{pollEnded + "200 (x)", true},
		{pollStarted, false},
		{"BrokerMessageListener] Acknowledging runner request 'a'.", true},
		{skipped, false},
		{"JobDispatcher] Job request 0 for plan p job id-1 received.", true},
		{pollStarted, true},
	} {
		r.logs(r.listenerLog, step.entry)
		if r.pass(0); r.hasMessage() != step.want {
			t.Errorf("after %q, a message in hand is %t", step.entry, !step.want)
		}
	}
}

func TestExitWhileAcquiringCountsAsALostJob(t *testing.T) {
	r := newRig(t)
	r.logs(r.listenerLog,
		"GitHubActionsService] Started POST request to https://r/acquirejob",
		"Runner] Caught exception from acquiring job message: System.Threading.Tasks.TaskCanceledException")
	r.onExit(lifecycle.ExitCrashed)
	r.want(acquired(""), finished(""))
}

func TestUnansweredAcquisitionIsInDoubtUntilAPollIsAnswered(t *testing.T) {
	const poll = " GET request to https://b/message?sessionId=1"
	for answered, wantLost := range map[string]bool{"503": true, "202": false} {
		r := newRig(t)
		r.logs(r.listenerLog,
			"GitHubActionsService] Started POST request to https://r/acquirejob",
			"Runner] Caught exception from acquiring job message: System.TimeoutException",
			"GitHubActionsService] Started"+poll,
			"GitHubActionsService] Finished"+poll+" with status code "+answered)
		if r.pass(0); r.log.acquireUnanswered != wantLost {
			t.Errorf("after a poll that got %s, the job is in doubt: %t", answered, !wantLost)
		}
	}
}

func TestCancellationHasItsTimeoutInAnyLocale(t *testing.T) {
	for minutes, want := range map[string]time.Duration{"1": time.Minute, "0,5": 30 * time.Second, "soon": 5 * time.Minute} {
		r := newRig(t)
		r.logsStart("id-1", "a")
		r.logs(r.listenerLog,
			"JobDispatcher] Job cancellation request id-0 received, cancellation timeout 9 minutes.",
			"JobDispatcher] Job cancellation request id-1 received, cancellation timeout "+minutes+" minutes.")
		r.pass(0)
		r.want(acquired("a"), workerStarted, lifecycle.JobRevoked{Result: health.Canceled}, lifecycle.JobCancelled{Timeout: want})
	}
}

func TestFailureThatWeCausedIsNotTheJobsOwn(t *testing.T) {
	r := newRig(t)
	r.logsStart("id-1", "a")
	r.workerStarts()
	r.pass(0)
	r.killJob(false)
	r.logs(r.workerLog, "JobRunner] Job result after all job steps finish: Failed")
	r.workerExits()
	r.logsEnd("id-1", "a", "Failed")
	r.pass(0)
	r.want(acquired("a"), workerStarted, finished(""))
}

func TestResultThatGitHubNeverGotDoesNotCount(t *testing.T) {
	for status, want := range map[string]health.Result{"503": "", "204": health.Succeeded} {
		r := newRig(t)
		r.logsStart("id-1", "a")
		r.workerStarts()
		r.pass(0)
		r.logs(r.workerLog,
			"JobRunner] Job result after all job steps finish: Succeeded",
			"JobRunner] Catch exception while attempting to complete job id-1, job request 1.",
			"GitHubActionsService] Finished POST request to https://r/completejob with status code "+status)
		r.workerExits()
		r.logsEnd("id-1", "a", "Canceled")
		r.pass(0)
		r.want(acquired("a"), workerStarted, lifecycle.JobFinished{WorkerResult: want, ListenerResult: health.Canceled})
	}
}

func TestOnlyAWorkerThatDiedIsSweptUpAfter(t *testing.T) {
	for lastEntry, want := range map[string]int{"JobRunner] Job result after all job steps finish: Failed": 0, "StepsRunner] Starting the step.": 1} {
		r := newRig(t)
		r.logsStart("id-1", "a")
		r.workerStarts()
		r.pass(0)
		r.logs(r.workerLog, lastEntry)
		r.workerExits()
		r.logsEnd("id-1", "a", "Failed")
		if r.pass(0); r.kills != want {
			t.Errorf("after %q there were %d sweeps, want %d", lastEntry, r.kills, want)
		}
	}
}

func TestAcquiringThatBeginsAfterTheSignalCostsNoJob(t *testing.T) {
	r := newRig(t)
	r.logs(r.listenerLog, "HostContext] Runner will be shutdown for UserCancelled", "GitHubActionsService] Started POST request to https://r/acquirejob")
	r.onExit(lifecycle.ExitCrashed)
	r.want()
}

func TestLateResultOnStdoutIsNotTheNextJobs(t *testing.T) {
	r := newRig(t)
	r.logsStart("id-1", "build")
	r.prints("Running job: build")
	r.workerExits()
	r.logsEnd("id-1", "build", "Canceled")
	r.logsStart("id-2", "build")
	r.pass(0)

	r.workerExits()
	r.prints("Job build completed with result: Canceled")
	r.logsEnd("id-2", "build", "Succeeded")
	r.pass(0)
	r.want(acquired("build"), workerStarted, finished(health.Canceled), acquired("build"), workerStarted, finished(health.Succeeded))
}

func TestStdoutEndsAJobWhoseLogBreaksOff(t *testing.T) {
	r := newRig(t)
	r.logsStart("id-1", "build")
	r.prints("Running job: build")
	r.workerExits()
	r.prints("Job build completed with result: Failed")
	r.want(acquired("build"), workerStarted, finished(health.Failed))
}
