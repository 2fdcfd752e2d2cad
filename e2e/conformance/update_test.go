//go:build linux

package conformance_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/runner-init/runner-init/e2e/sim"
)

// nextVersion has as many characters as a real version.
const nextVersion = "2.999.0"

// release is the version of the runner under test, and an update from it.
type release struct {
	version string
	update  sim.Update
}

// loadRelease makes the real runner's update from its own files, with another version written into them.
var loadRelease = sync.OnceValues(func() (release, error) {
	r := release{sim.Version, sim.Update{Version: nextVersion}}
	if *dist == "" {
		return r, nil
	}
	dir, err := os.MkdirTemp("", "update")
	if err != nil {
		return r, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	shell := func(script string) ([]byte, error) {
		cmd := exec.Command("sh", "-ec", script, "sh", *dist)
		cmd.Dir, cmd.Stderr = dir, os.Stderr
		return cmd.Output()
	}
	// The scenarios run no action, so they need nothing in externals.
	version, err := shell(`cp -RH "$1"/bin "$1"/*.sh* .; mkdir externals; bin/Runner.Listener --version; rm -r _diag`)
	if r.version = strings.TrimSpace(string(version)); err != nil || len(r.version) != len(nextVersion) {
		return r, errors.Join(fmt.Errorf("cannot make an update from the version %q", r.version), err)
	}
	utf16 := func(ascii string) string { return strings.Join(strings.Split(ascii, ""), "\x00") }
	err = errors.Join(
		replaceIn(filepath.Join(dir, "bin", "Runner.Sdk.dll"), utf16(r.version), utf16(nextVersion)),
		replaceIn(filepath.Join(dir, "bin", "Runner.Listener.deps.json"), r.version, nextVersion),
	)
	if err == nil {
		r.update.Archive, err = shell(`tar -c . | gzip -1`)
	}
	return r, err
})

func replaceIn(path, old, replacement string) error {
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, bytes.ReplaceAll(content, []byte(old), []byte(replacement)), 0o644)
}

func (tr *trial) release() release {
	r, err := loadRelease()
	if err != nil {
		tr.t.Fatal(err)
	}
	return r
}

func (tr *trial) requestUpdate() { tr.GitHub.RequestUpdate(tr.release().update) }

func (tr *trial) printed(text string) bool { return strings.Contains(tr.entrypoint.Output(), text) }

// awaitUpdate notes it if the new version comes to listen.
func (tr *trial) awaitUpdate() {
	tr.note(tr.await(func() bool { return tr.printed("Current runner version: '" + nextVersion + "'") }), "updated")
}
