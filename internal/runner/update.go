package runner

import (
	"bytes"
	"context"
	"os"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/runner-init/runner-init/internal/homefs"
)

const (
	// updateFlag is made by the update script, in the listener's working directory.
	updateFlag  = "update.finished"
	startScript = "run.sh"
)

// updateLimit is ten times what the update script takes.
const updateLimit = 30 * time.Second

// AwaitUpdate waits for the script that the listener left behind. It returns
// the version that is then in place, or "" if there is no runner that works.
func (i Installation) AwaitUpdate(ctx context.Context, from string) (version string) {
	waiting, cancel := context.WithTimeout(ctx, updateLimit)
	defer cancel()
	var changes <-chan fsnotify.Event
	if watcher, err := fsnotify.NewWatcher(); err == nil { // On crowded nodes inotify runs out, and the ticks remain.
		defer func() { _ = watcher.Close() }()
		changes, _ = watcher.Events, watcher.Add(i.Home.Path)
	}
	for ticks := time.Tick(time.Second); !i.has(updateFlag) && waiting.Err() == nil; {
		select {
		case <-changes:
		case <-ticks:
		case <-waiting.Done():
		}
	}
	// A script that fails half-way has moved a folder aside, and put nothing in its place.
	for _, folder := range []string{"bin", "externals"} {
		if aside := folder + "." + from; !i.has(folder) && i.has(aside) {
			_ = i.Home.Symlink(aside, folder)
		}
	}
	version, _ = i.Version(ctx)
	return version
}

func (i Installation) has(name string) bool {
	_, err := os.Stat(i.Home.Join(name))
	return err == nil
}

// StartScript is a run.sh that starts runner-init. Manifests name that path as
// their command, and a self-update overwrites it with the stock script.
type StartScript struct {
	home    homefs.Dir
	target  string
	content []byte
}

// KeepStartScript remembers run.sh if it is a link, or a script that names runner-init.
func (i Installation) KeepStartScript() StartScript {
	script := readStartScript(i.Home)
	if script.target == "" && !bytes.Contains(script.content, []byte("runner-init")) {
		return StartScript{}
	}
	return script
}

func readStartScript(home homefs.Dir) StartScript {
	if target, err := os.Readlink(home.Join(startScript)); err == nil {
		return StartScript{home: home, target: target}
	}
	content, _ := home.ReadFile(startScript)
	return StartScript{home: home, content: content}
}

// Restore puts the script back if it has been replaced.
func (s StartScript) Restore() error {
	if s.target == "" && s.content == nil {
		return nil
	}
	switch now := readStartScript(s.home); {
	case now.target == s.target && bytes.Equal(now.content, s.content):
		return nil
	case s.target != "":
		return s.home.Symlink(s.target, startScript)
	default:
		return s.home.WriteFile(startScript, s.content, 0o755)
	}
}
