// Package homefs works on folders that jobs can write to. No symbolic link
// leads it out of the folder, no special file blocks it, and what it makes
// belongs to the runner's user.
package homefs

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/userfile"
)

// Private is the folder in the runner's home that holds runner-init's own files.
const Private = ".runner-init"

// maxFileSize is far more than any file that is read whole should have.
const maxFileSize = 1 << 20

// Dir is a folder. Its methods take names relative to it.
type Dir struct {
	Path string
	// Owner is who new files belong to. Nil is the current user.
	Owner *proc.User
}

// Join returns the path of name.
func (d Dir) Join(name string) string { return filepath.Join(d.Path, name) }

func (d Dir) within(work func(*os.Root) error) error {
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return work(root)
}

// Open opens a regular file for reading.
func (d Dir) Open(name string) (file *os.File, err error) {
	err = d.within(func(root *os.Root) error {
		file, err = userfile.Open(root.OpenFile, name)
		return err
	})
	return file, err
}

// ReadFile returns the content of a regular file of at most 1 MiB.
func (d Dir) ReadFile(name string) (data []byte, err error) {
	err = d.within(func(root *os.Root) error {
		data, err = userfile.Read(root.OpenFile, name, maxFileSize)
		return err
	})
	return data, err
}

// WriteFile replaces name in one step, making its folder if need be.
func (d Dir) WriteFile(name string, data []byte, mode fs.FileMode) error {
	return d.within(func(root *os.Root) error {
		if err := d.mkdirAll(root, filepath.Dir(name)); err != nil {
			return err
		}
		temporary := name + "." + rand.Text()
		err := d.create(root, temporary, mode, func(file *os.File) error {
			_, err := file.Write(data)
			return err
		})
		if err == nil {
			err = root.Rename(temporary, name)
		}
		if err != nil {
			_ = root.Remove(temporary)
		}
		return err
	})
}

func (d Dir) create(root *os.Root, name string, mode fs.FileMode, fill func(*os.File) error) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), d.Owner.Own(file), file.Close())
}

// Symlink replaces name with a link to target.
func (d Dir) Symlink(target, name string) error {
	return d.within(func(root *os.Root) error {
		if err := errors.Join(root.RemoveAll(name), root.Symlink(target, name)); err != nil {
			return err
		}
		return d.own(root, name)
	})
}

// Rename renames a file or a folder.
func (d Dir) Rename(from, to string) error {
	return d.within(func(root *os.Root) error { return root.Rename(from, to) })
}

// Chmod sets the mode of name.
func (d Dir) Chmod(name string, mode fs.FileMode) error {
	return d.within(func(root *os.Root) error { return root.Chmod(name, mode) })
}

// ErrLocked reports a lock that another process holds.
var ErrLocked = errors.New("another process holds the lock")

// Lock makes the file name if need be, and locks it until it is closed or this process ends.
func (d Dir) Lock(name string) (file *os.File, err error) {
	err = d.within(func(root *os.Root) error {
		if err := d.mkdirAll(root, filepath.Dir(name)); err != nil {
			return err
		}
		_ = d.create(root, name, 0o644, func(*os.File) error { return nil }) // It usually exists.
		file, err = root.OpenFile(name, os.O_RDWR|syscall.O_NONBLOCK, 0)
		return err
	})
	if err != nil {
		return nil, err
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Mkdir makes the folder name and those above it, unless it exists.
func (d Dir) Mkdir(name string) error {
	if _, err := os.Stat(d.Join(name)); err == nil {
		return nil // Perhaps an operator's link to a volume, which is fine to leave.
	}
	return d.within(func(root *os.Root) error { return d.mkdirAll(root, name) })
}

// Create makes the folder itself and those above it, unless it exists.
func (d Dir) Create() error {
	ancestor := ExistingAncestor(d.Path)
	rest, err := filepath.Rel(ancestor, d.Path)
	if err != nil {
		return err
	}
	return Dir{Path: ancestor, Owner: d.Owner}.Mkdir(rest)
}

func (d Dir) mkdirAll(root *os.Root, name string) error {
	if name == "." {
		return nil
	}
	if err := d.mkdirAll(root, filepath.Dir(name)); err != nil {
		return err
	}
	if err := root.Mkdir(name, 0o755); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return d.own(root, name)
}

func (d Dir) own(root *os.Root, name string) error {
	if d.Owner == nil {
		return nil
	}
	return root.Lchown(name, int(d.Owner.UID), int(d.Owner.GID))
}

// ExistingAncestor returns path if it exists, else the nearest folder above it that does.
func ExistingAncestor(path string) string {
	for {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) || path == filepath.Dir(path) {
			return path
		}
		path = filepath.Dir(path)
	}
}
