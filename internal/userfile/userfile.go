// Package userfile reads files that a user or a job supplies. No pipe or device
// can block it, and no large file can fill the memory.
package userfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// ErrTooLarge reports a file past the limit of [Read].
var ErrTooLarge = errors.New("it is too large")

// OpenFunc is [os.OpenFile], or the same method of an [os.Root].
type OpenFunc func(name string, flag int, perm fs.FileMode) (*os.File, error)

// Open opens a regular file for reading.
func Open(open OpenFunc, name string) (*os.File, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		_ = file.Close()
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("it is a directory, a pipe or a device, not a regular file")}
	}
	return file, nil
}

// Read returns the content of a regular file of at most limit bytes, a whole number of MiB.
func Read(open OpenFunc, name string, limit int64) ([]byte, error) {
	file, err := Open(open, name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, &fs.PathError{Op: "read", Path: name, Err: fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, limit>>20)}
	}
	return data, err
}
