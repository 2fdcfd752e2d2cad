// Package watch tells when the files of a folder change.
package watch

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

// Anything stands for a file's name when any file may have changed.
const Anything = ""

const (
	// pollInterval applies where inotify is exhausted, as it is on crowded nodes.
	pollInterval = 500 * time.Millisecond
	// recheckInterval covers the changes that inotify does not report, such as
	// those in a folder that was replaced.
	recheckInterval = 20 * time.Second
)

// Dir calls changed with the name of each file that changes in dir, until it
// returns false or ctx ends. The first call, with [Anything], is made once the
// watch is in place, so that no change is missed.
func Dir(ctx context.Context, dir string, changed func(name string) (more bool)) {
	var (
		events   <-chan fsnotify.Event
		failures <-chan error
	)
	interval := pollInterval
	if watcher, err := fsnotify.NewWatcher(); err == nil {
		defer func() { _ = watcher.Close() }()
		if watcher.Add(dir) == nil {
			events, failures, interval = watcher.Events, watcher.Errors, recheckInterval
		}
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()

	for name := Anything; changed(name); {
		name = Anything
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case err := <-failures:
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				ticker.Reset(pollInterval)
			}
		case event := <-events:
			if event.Name == dir {
				ticker.Reset(pollInterval) // The folder itself has gone, and the watch with it.
			} else {
				name = filepath.Base(event.Name)
			}
		}
	}
}
