package runner

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/runner-init/runner-init/e2e/sim/samples"
	"github.com/runner-init/runner-init/internal/seeded"
)

func TestRealTranscripts(t *testing.T) {
	listening := []Kind{Versioned, Listening}
	then := func(kinds ...Kind) []Kind { return slices.Concat(listening, kinds) }
	for name, want := range map[string][]Kind{
		"run-idle.txt":                listening,
		"int-idle.txt":                listening,
		"ephemeral-finish.txt":        then(JobStarted, JobEnded),
		"one-job.txt":                 then(JobStarted, JobEnded, JobStarted, JobEnded, JobStarted, JobEnded),
		"print-log-to-stdout.txt":     {Listening, JobStarted, JobEnded},
		"deleted-before-start.txt":    {Deleted},
		"deleted-while-listening.txt": then(Deleted),
		"deleted-in-job.txt":          then(JobStarted, Deleted, JobEnded),
		"outage-at-start.txt":         {Troubled, Versioned, Listening},
		"outage-and-recovery.txt":     then(Troubled, JobStarted, JobEnded),
		"self-update.txt":             then(Updating, UpdateEnded),
		"session-conflict.txt":        slices.Concat([]Kind{Conflicted, Troubled}, slices.Repeat([]Kind{Conflicted}, 7), []Kind{Troubled}),
		"configure-ok.txt":            nil,
	} {
		var got []Kind
		for _, line := range samples.ReadTranscript(name) {
			parse := map[samples.Stream]func([]byte) (Event, bool){samples.Stdout: parseStdout, samples.Stderr: parseStderr}[line.Stream]
			if parse == nil {
				continue
			}
			if event, ok := parse([]byte(line.Text)); ok {
				got = append(got, event.Kind)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestLineDetails(t *testing.T) {
	const ts = "2026-01-02 15:04:05Z: "
	for line, want := range map[string]Event{
		"Current runner version: '2.336.0'":                                       {Kind: Versioned, Text: "2.336.0"},
		ts + "Running job: build \x1b[31m(linux)":                                 {Kind: JobStarted, Text: "build [31m(linux)"},
		ts + "Job a completed with result: Failed completed with result: Skipped": {Kind: JobEnded, Result: "Skipped"},
		ts + "Job a completed with result: Anything":                              {Kind: JobEnded, Result: ResultUnknown},
		"Listening for Jobs":                                                      {},
		"The runner no longer exists on the server.":                              {},
	} {
		if got, _ := parseStdout([]byte(line)); got != want {
			t.Errorf("%q: got %+v, want %+v", line, got, want)
		}
	}
	if got, _ := parseStderr([]byte("An error occurred: Runner version v2.296.2 is deprecated and cannot receive messages.")); got.Kind != Deprecated {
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
