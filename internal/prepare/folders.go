package prepare

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/runner/identity"
	"github.com/runner-init/runner-init/internal/settings"
)

const (
	adviceHome = "Let that user write there, or set " + string(settings.Home) + " to a writable volume, and " + string(settings.AssetsDir) + " to the image's runner, which is then copied there"
	adviceWork = "Mount a writable volume there, or set " + string(settings.WorkDir)
)

// tryWriting makes a file, since permission bits say nothing of a read-only mount or a full disk.
func tryWriting(user *proc.User, dir string) error {
	return user.Try(func() error {
		file, err := os.CreateTemp(dir, ".runner-init-*")
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			return pathErr.Err
		} else if err != nil {
			return err
		}
		return errors.Join(file.Close(), os.Remove(file.Name()))
	})
}

func (p Plan) unwritable(dir, advice string, err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{Err: fmt.Errorf("%v cannot write to %s: %w", p.Listener.Home.Owner, dir, err), Advice: advice}
}

// mayHandOver reports whether dir may be given to the runner's user: an empty volume, or
// the runner's logs. Any other folder may hold files of root's that jobs must not get.
func (p Plan) mayHandOver(dir string) bool {
	home := p.Listener.Home
	if home.Owner == nil {
		return false
	}
	entries, err := os.ReadDir(dir)
	isEmpty := err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != homefs.LostAndFound })
	return isEmpty || p.FixOwners || dir == home.Join(runner.DiagFolder)
}

// checkWritable tests dir and changes nothing. Where a run would create the folder or
// hand it over, it tests with the supervisor's rights.
func (p Plan) checkWritable(dir, advice string) *Error {
	user, existing := p.Listener.Home.Owner, homefs.ExistingAncestor(dir)
	if existing != dir || p.mayHandOver(dir) {
		user = nil
	}
	return p.unwritable(dir, advice, tryWriting(user, existing))
}

// ensureWritable makes the folder name of parent writable by the runner's user, or says why it cannot be.
func (p Plan) ensureWritable(parent homefs.Dir, name, advice string) *Error {
	dir := parent.Join(name)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return p.checkWritable(dir, advice)
	}
	err := tryWriting(parent.Owner, dir)
	if errors.Is(err, fs.ErrPermission) && p.mayHandOver(dir) {
		p.Log.Info("handing a folder over to the runner's user", "path", dir, "uid", parent.Owner.ID())
		if err = parent.Give(name); err == nil {
			err = tryWriting(parent.Owner, dir)
		}
	}
	return p.unwritable(dir, advice, err)
}

func (p Plan) prepareHome(context.Context) *Error {
	home := p.Listener.Home
	if p.AssetsDir == "" {
		if problem := requireRunner(home.Path); problem != nil {
			return problem
		}
	} else if err := home.Create(); err != nil {
		return p.unwritable(home.Path, adviceHome, err)
	}
	if problem := p.ensureWritable(home, ".", adviceHome); problem != nil {
		return problem
	}
	if home.Owner != nil {
		for _, name := range identity.Names() {
			_ = home.Give(string(name)) // An earlier start as root leaves a key that only root can read.
		}
	}
	return p.ensureWritable(home, runner.DiagFolder, adviceHome)
}

// work returns the work folder as a name in a folder that confines it: a job
// can put a link in place of any part of the path that lies in the home.
func (p Plan) work() (parent homefs.Dir, name string) {
	home := p.Listener.Home
	if name, err := filepath.Rel(home.Path, p.WorkPath); err == nil && filepath.IsLocal(name) {
		return home, name
	}
	return homefs.Dir{Path: filepath.Dir(p.WorkPath), Owner: home.Owner}, filepath.Base(p.WorkPath)
}

func (p Plan) prepareWork(context.Context) *Error {
	parent, name := p.work()
	// In the home the listener makes it. Elsewhere only we may be able to.
	if parent != p.Listener.Home {
		if err := (homefs.Dir{Path: p.WorkPath, Owner: parent.Owner}).Create(); err != nil {
			return p.unwritable(p.WorkPath, adviceWork, err)
		}
	}
	return p.ensureWritable(parent, name, adviceWork)
}

func (p Plan) emptyWork(context.Context) *Error {
	parent, name := p.work()
	var err error
	// A link in the folder's place is removed and not followed, wherever it leads.
	if _, linkErr := os.Readlink(p.WorkPath); linkErr != nil && homefs.Contains(p.WorkPath, p.Listener.Home.Path) {
		err = errors.New("it holds the runner's home")
	} else {
		err = parent.Empty(name)
	}
	if err == nil {
		return nil
	}
	return &Error{
		Err:    fmt.Errorf("cannot empty the work folder %s for the next job: %w", p.WorkPath, err),
		Advice: fmt.Sprintf("Keep jobs from leaving other users' files there, or set %s=1", settings.MaxJobs),
	}
}

func (p Plan) checkDisk(context.Context) *Error {
	free, err := proc.FreeDisk(homefs.ExistingAncestor(p.WorkPath))
	if err != nil {
		return &Error{Err: err, Advice: "The check of free space is skipped", Tolerable: true}
	}
	if free >= p.MinFreeDisk {
		return nil
	}
	const mebibyte = 1 << 20
	return &Error{
		Err:    fmt.Errorf("the disk of %s has %d MiB free, and %d MiB are required", p.WorkPath, free/mebibyte, p.MinFreeDisk/mebibyte),
		Advice: fmt.Sprintf("Free some space, or lower %s", settings.MinFreeDisk),
	}
}
