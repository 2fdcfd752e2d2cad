package runner

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/runner-init/runner-init/e2e/sim/samples"
	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/seeded"
)

func TestRealTranscripts(t *testing.T) {
	const listening, job = "VersionPrinted Listening ", "JobAcquired JobFinished "
	const trouble, conflict, deleted, refused = "Complained0 ", "Complained1 ", "Complained2 ", "Complained3 "
	for name, want := range map[string]string{
		"run-idle.txt":                listening,
		"int-idle.txt":                listening,
		"ephemeral-finish.txt":        listening + job,
		"one-job.txt":                 listening + job + job + job,
		"print-log-to-stdout.txt":     "Listening " + job,
		"deleted-before-start.txt":    refused,
		"deleted-while-listening.txt": listening + deleted,
		"deleted-in-job.txt":          listening + "JobAcquired " + deleted + "JobFinished ",
		"outage-at-start.txt":         trouble + listening,
		"outage-and-recovery.txt":     listening + trouble + job,
		"self-update.txt":             listening + "UpdateBegan UpdateEnded ",
		"session-conflict.txt":        conflict + trouble + strings.Repeat(conflict, 7) + trouble,
		"configure-ok.txt":            "",
	} {
		var got strings.Builder
		for _, line := range samples.ReadTranscript(name) {
			parse := map[samples.Stream]func([]byte) lifecycle.Event{samples.Stdout: parseStdout, samples.Stderr: parseStderr}[line.Stream]
			if parse == nil {
				continue
			}
			switch event := parse([]byte(line.Text)).(type) {
			case nil:
			case lifecycle.Complained:
				fmt.Fprint(&got, "Complained", event.Kind, " ")
			default:
				got.WriteString(reflect.TypeOf(event).Name() + " ")
			}
		}
		if got.String() != want {
			t.Errorf("%s: got %q, want %q", name, got.String(), want)
		}
	}
}

func TestLineDetails(t *testing.T) {
	const ts = "2026-01-02 15:04:05Z: "
	for line, want := range map[string]lifecycle.Event{
		"Current runner version: '2.336.0'":                                       lifecycle.VersionPrinted{Version: "2.336.0"},
		ts + "Running job: build \x1b[31m(linux)":                                 lifecycle.JobAcquired{Name: "build [31m(linux)"},
		ts + "Job a completed with result: Failed completed with result: Skipped": lifecycle.JobFinished{ListenerResult: health.Skipped},
		ts + "Job a completed with result: SucceededWithIssues":                   lifecycle.JobFinished{ListenerResult: health.SucceededWithIssues},
		ts + "Job a completed with result: Anything":                              lifecycle.JobFinished{ListenerResult: health.Unknown},
		"Listening for Jobs":                                                      nil,
		"The runner no longer exists on the server.":                              nil,
	} {
		if got := parseStdout([]byte(line)); got != want {
			t.Errorf("%q: got %+v, want %+v", line, got, want)
		}
	}
	const refusal = "An error occurred: Runner version v2.296.2 is deprecated and cannot receive messages."
	if got := parseStderr([]byte(refusal)); got != (lifecycle.Complained{Kind: lifecycle.VersionRefused, Text: refusal}) {
		t.Errorf("got %+v, want a deprecation", got)
	}
}

func TestVerboseFilterDropsOnlyVerboseLines(t *testing.T) {
	const ts = " 2026-01-02 15:04:05Z "
	dropped := []string{"[RUNNER" + ts + "VERB Service] poll\n", "[WORKER" + ts + "VERB X] " + strings.Repeat("[", 300) + "\n"}
	kept := []string{"[RUNNER" + ts + "INFO Terminal] VERB \n", "\n", "[\n", "[RUNNER 20\n", "\x00\xff\r\n", "x" + dropped[0]}
	seeded.Check(t, 500, func(t *rapid.T) {
		var in, want string
		for _, line := range rapid.SliceOf(rapid.SampledFrom(slices.Concat(dropped, kept))).Draw(t, "lines") {
			if in += line; slices.Contains(kept, line) {
				want += line
			}
		}
		unfinished := rapid.SampledFrom([]string{"", "[RUN", "text"}).Draw(t, "unfinished")
		var got bytes.Buffer
		filter := verboseFilter{next: &got}
		for chunk := range slices.Chunk([]byte(in+unfinished), rapid.IntRange(1, 400).Draw(t, "chunk")) {
			_, _ = filter.Write(chunk)
		}
		if filter.flush(); got.String() != want+unfinished {
			t.Fatalf("got %q, want %q", got.String(), want+unfinished)
		}
	})
}

func TestOlderRunnersComplaints(t *testing.T) {
	misspelled := "An error occur" + "ed: "
	for line, want := range map[string]lifecycle.Complaint{
		misspelled + "Runner version v2.320.0 is deprecated and cannot receive messages.": lifecycle.VersionRefused,
		misspelled + "Runner not found":                      lifecycle.RunnerDeleted,
		"An error occurred: Runner 7 no longer exists.":      lifecycle.RunnerDeleted,
		"An error occurred: RSA key file /a/b was not found": lifecycle.Trouble,
	} {
		if got := parseStderr([]byte(line)); got != (lifecycle.Complained{Kind: want, Text: line}) {
			t.Errorf("%q: got %+v, want the kind %d", line, got, want)
		}
	}
}

func TestVerboseFilterUntanglesTheListenersLinesAndTheWorkers(t *testing.T) {
	const listener, worker = "[RUNNER 2026-01-02 15:04:05Z ", "[WORKER 2026-01-02 15:04:05Z "
	for in, want := range map[string]string{
		listener + "VERB A] " + worker + "INFO B] kept\n" + worker + "INFO B] too\npoll\nplain\n": worker + "INFO B] kept\n" + worker + "INFO B] too\nplain\n",
		listener + "INFO A] " + worker + "VERB B] output\ntext\n":                                 listener + "INFO A] text\n",
		listener + "VERB A] " + worker + "VERB B] output\npoll\nplain\n":                          "plain\n",
	} {
		var got bytes.Buffer
		_, _ = (&verboseFilter{next: &got}).Write([]byte(in))
		if got.String() != want {
			t.Errorf("%q: got %q, want %q", in, got.String(), want)
		}
	}
}
