package runner

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/sim/samples"
	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
)

var sampleIdentity = health.Identity{
	ID: 987654321012, URL: "http://127.0.0.1:39367/example/repo/actions/runs/4242/job/987654321012", Repository: "example/repo", Workflow: "CI",
	RunID: 4242, RunAttempt: 2, Actor: "example-user", Event: "push", Ref: "refs/heads/main", SHA: strings.Repeat("a", 40),
}

// described returns what is passed on about a job whose worker has logged this.
func described(t *testing.T, log string) []lifecycle.Event {
	t.Helper()
	r := newRig(t)
	r.workerStarts()
	r.pass(idleInterval)
	r.write(r.workerLog, log)
	r.pass(identifyInterval)
	r.workerExits()
	r.onExit(lifecycle.ExitDone)
	return r.descriptions
}

// withEvent returns the real log with more lines inside the job's event.
func withEvent(lines string) string {
	const event = "            \"t\": 2\n"
	return strings.Replace(string(samples.File("worker.log")), event, event+lines, 1)
}

func TestRealLogGivesIdentityAndStep(t *testing.T) {
	want := []lifecycle.Event{lifecycle.JobIdentified{Identity: sampleIdentity}, lifecycle.StepNamed{Name: "Run echo $$ > pid; sleep 300 | cat"}}
	if got := described(t, string(samples.File("worker.log"))); !slices.Equal(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestIdentityOfOddMessages(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		change   func(*health.Identity)
	}{
		"Windows line ends": {from: "\n", to: "\r\n"},
		"masked braces":     {from: "{", to: "***"},
		"an event with the same keys": {from: "            \"t\": 2\n", to: `            "d": [
              {
                "k": "repository",
                "v": "someone/else\n          \"v\": \"x\""
              }
            ]` + "\n"},
		"a masked id": {"987654321012.0", "987***012.0", func(id *health.Identity) {
			id.ID, id.URL = 0, "http://127.0.0.1:39367/example/repo/actions/runs/4242"
		}},
		"a masked repository": {"example/repo", "***/repo", func(id *health.Identity) { id.Repository, id.URL = "***/repo", "" }},
		"no web address":      {"http://127.0.0.1:39367", "javascript:alert(1)", func(id *health.Identity) { id.URL = "" }},
		"control characters":  {`"CI"`, `"a\n::error::\u001b[2Jb"`, func(id *health.Identity) { id.Workflow = "a ::error:: [2Jb" }},
		"a long name":         {`"CI"`, `"` + strings.Repeat("x", 9000) + `"`, func(id *health.Identity) { id.Workflow = strings.Repeat("x", 253) + "..." }},
	} {
		want := sampleIdentity
		if c.change != nil {
			c.change(&want)
		}
		if got := described(t, strings.ReplaceAll(string(samples.File("worker.log")), c.from, c.to))[0]; got != (lifecycle.JobIdentified{Identity: want}) {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}
}

func TestUnreadableMessageCostsTheFieldsAndOneWarning(t *testing.T) {
	sample := string(samples.File("worker.log"))
	for problem, log := range map[string]string{
		"unknown form":   strings.ReplaceAll(sample, "contextData", "contexts"),
		"no job message": strings.ReplaceAll(sample, "Job message:", "Job:"),
		"in _diag":       "",
		"32 MiB":         withEvent(strings.Repeat("x", maxJobMessage+1<<20) + "\n"),
	} {
		var got []lifecycle.JobIdentified
		for _, event := range described(t, log) {
			if identified, ok := event.(lifecycle.JobIdentified); ok {
				got = append(got, identified)
			}
		}
		if len(got) != 1 || got[0].Identity != (health.Identity{}) || !strings.Contains(got[0].Problem, problem) {
			t.Errorf("got %+v, want one problem with %q", got, problem)
		}
	}
}

func TestLargeEventIsReadInBoundedMemory(t *testing.T) {
	const line = `                "v": "a commit message",` + "\n"
	r := newRig(t)
	r.write(r.workerLog, withEvent(strings.Repeat(line, 15e6/len(line))+strings.Repeat("x", 15e6)+"\n"))
	r.workerStarts()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.pass(idleInterval)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 1<<20 || cmp.Or(r.descriptions...) != (lifecycle.JobIdentified{Identity: sampleIdentity}) {
		t.Errorf("got %+v after allocating %d bytes", r.descriptions, allocated)
	}
}

func TestRecordKeepsTheFirstStepThatFailed(t *testing.T) {
	r := newRig(t)
	r.workerStarts()
	r.logs(r.workerLog, "JobRunner] Job ID 1")
	for _, step := range [][2]string{{"lint", "No need for updating"}, {"test", "Update job result with current step result 'Failed'."}, {"Post checkout", ""}} {
		r.logs(r.workerLog, "StepsRunner] Processing step: DisplayName='"+step[0]+"'", "StepsRunner] Starting the step.", "StepsRunner] "+step[1])
		r.logs(r.workerLog, "StepsRunner] Processing step: DisplayName='skipped'")
		r.pass(jobInterval)
	}
	r.onExit(lifecycle.ExitDone)
	var got []string
	for _, event := range r.descriptions[1:] {
		got = append(got, event.(lifecycle.StepNamed).Name)
	}
	if want := []string{"lint", "test", "Post checkout", "test"}; !slices.Equal(got, want) {
		t.Errorf("got the steps %q, want %q", got, want)
	}
}
