package proc

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/prometheus/procfs"
)

// OpenFiles returns what the descriptors of a process point to. Root needs no
// capability for that, since it looks with the rights of the process's user.
func (i Info) OpenFiles(user *User) (targets []string, err error) {
	err = user.Try(func() error {
		process, err := procfs.NewProc(i.PID)
		if err == nil {
			targets, err = process.FileDescriptorTargets()
		}
		return err
	})
	return targets, err
}

// HasUnreadTCP reports whether a TCP socket of a process in our network namespace holds data that it has yet to read.
func (i Info) HasUnreadTCP(user *User) (bool, error) {
	open, err := i.OpenFiles(user)
	if err != nil {
		return false, err
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false, err
	}
	v4, err := proc.NetTCP()
	v6, err6 := proc.NetTCP6()
	if !errors.Is(err6, fs.ErrNotExist) { // IPv6 may be off.
		err = errors.Join(err, err6)
	}
	for _, socket := range slices.Concat(v4, v6) {
		// The end of a connection counts as one byte.
		if socket.RxQueue > 1 && slices.Contains(open, fmt.Sprintf("socket:[%d]", socket.Inode)) {
			return true, nil
		}
	}
	return false, err
}
