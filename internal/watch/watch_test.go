package watch_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/runner-init/runner-init/internal/watch"
)

// awaitFile makes a file once the watch is in place, and returns the name with which the watch saw it.
func awaitFile(t *testing.T, dir string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
	defer cancel()
	path, seenAs := filepath.Join(dir, "flag"), "nothing"
	watch.Dir(ctx, dir, func(name string) bool {
		if _, err := os.Stat(path); err == nil {
			seenAs = name
			return false
		}
		if err := os.MkdirAll(path, 0o755); err != nil {
			t.Fatal(err)
		}
		return true
	})
	return seenAs
}

func TestChangeIsNamed(t *testing.T) {
	if got := awaitFile(t, t.TempDir()); got != "flag" {
		t.Errorf("saw %q, want the file's name", got)
	}
}

func TestFolderThatCannotBeWatchedIsPolled(t *testing.T) {
	if got := awaitFile(t, filepath.Join(t.TempDir(), "not yet")); got != watch.Anything {
		t.Errorf("saw %q, want a poll", got)
	}
}
