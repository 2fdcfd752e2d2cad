//go:build linux

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// writeScript writes an executable shell script, with the folders that it needs.
func writeScript(t *testing.T, path, body string) {
	t.Helper()
	// A process forked while the file is open would make it "text file busy".
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	writeTree(t, filepath.Dir(path), 0o755, map[string]string{filepath.Base(path): "#!/bin/sh\n" + body + "\n"})
}

func writeTree(t *testing.T, dir string, mode os.FileMode, files map[string]string) {
	t.Helper()
	for name, content := range files {
		mustDo(t, wire.WriteFiles(dir, map[string][]byte{name: []byte(content)}, mode))
	}
}

// contentOf returns nothing for a file that does not exist.
func contentOf(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func wantContent(t *testing.T, path, want string) {
	t.Helper()
	if got := contentOf(path); got != want {
		t.Errorf("%s holds %q, want %q", filepath.Base(path), got, want)
	}
}

func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000q", part, text)
		}
	}
}

func mustDo(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
