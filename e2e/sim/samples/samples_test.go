package samples_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/runner-init/runner-init/e2e/sim/samples"
)

func TestReadTranscript(t *testing.T) {
	got := samples.ReadTranscript("int-idle.txt")
	want := samples.Transcript{
		{At: 500 * time.Millisecond, Stream: samples.Stdout},
		{At: 500 * time.Millisecond, Stream: samples.Stdout, Text: "√ Connected to GitHub"},
	}
	if diff := cmp.Diff(want, got[:2]); diff != "" {
		t.Errorf("first lines (-want +got):\n%s", diff)
	}
	if code, exited := samples.ReadTranscript("session-conflict.txt").ExitCode(); code != 5 || !exited {
		t.Errorf("ExitCode() = %d, %t, want 5, true", code, exited)
	}
	if _, exited := samples.ReadTranscript("run-idle.txt").ExitCode(); exited {
		t.Error("a listener that was left running has an exit code")
	}
}

func TestOnlyConfiguredFilesHaveABOM(t *testing.T) {
	for form, want := range map[samples.Form]bool{samples.Configured: true, samples.JIT: false} {
		for name, content := range samples.Identity(form) {
			if got := bytes.HasPrefix(content, []byte("\uFEFF")); got != want {
				t.Errorf("%s%s has a BOM: %t, want %t", form, name, got, want)
			}
		}
	}
}
