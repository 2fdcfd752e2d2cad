package homefs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// LostAndFound belongs to a volume and not to its content. Only root could remove it.
const LostAndFound = "lost+found"

// Contains reports whether path is dir or lies below it, once links are resolved.
func Contains(dir, path string) bool {
	relative, err := filepath.Rel(resolve(dir), resolve(path))
	return err == nil && filepath.IsLocal(relative)
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}

// Give makes name and all below it the owner's. A missing name is no error.
func (d Dir) Give(name string) error {
	return d.within(func(root *os.Root) error {
		if info, err := root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || !info.IsDir() {
			return d.own(root, name)
		}
		return fs.WalkDir(root.FS(), name, func(path string, _ fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return d.own(root, path)
		})
	})
}

// GiveOne makes name the owner's, but nothing below it.
func (d Dir) GiveOne(name string) error {
	return d.within(func(root *os.Root) error { return d.own(root, name) })
}

// Copy copies the file or tree at source to name, over what is there. Links are
// copied as links, and modification times are kept.
func (d Dir) Copy(ctx context.Context, source, name string) error {
	return d.within(func(root *os.Root) error {
		return filepath.WalkDir(source, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.IsDir() && (entry.Name() == LostAndFound || resolve(path) == resolve(d.Path)) {
				return fs.SkipDir
			}
			if err := d.copyEntry(root, path, filepath.Join(name, path[len(source):]), entry); err != nil {
				return fmt.Errorf("cannot copy %s: %w", path, err)
			}
			return ctx.Err()
		})
	})
}

func (d Dir) copyEntry(root *os.Root, source, name string, entry fs.DirEntry) error {
	switch entry.Type() {
	case fs.ModeDir:
		if info, err := root.Lstat(name); err == nil && !info.IsDir() {
			_ = root.Remove(name) // A self-update leaves links where the image has folders.
		}
		return d.mkdirAll(root, name)
	case fs.ModeSymlink:
		target, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return d.Symlink(target, name)
	case 0:
		return d.copyFile(root, source, name)
	default:
		return nil // Sockets and pipes mean nothing elsewhere.
	}
}

func (d Dir) copyFile(root *os.Root, source, name string) error {
	in, err := os.Open(source)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	if err := root.RemoveAll(name); err != nil {
		return err
	}
	return d.create(root, name, info.Mode().Perm()|0o600, func(out *os.File) error {
		if _, err := io.Copy(out, in); err != nil {
			return err
		}
		return root.Chtimes(name, info.ModTime(), info.ModTime())
	})
}
