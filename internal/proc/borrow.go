package proc

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// BorrowedPipe is a write end of a pipe between two other processes.
type BorrowedPipe struct{ fd int }

var errNoSuchPipe = errors.New("the descriptor is no pipe to that reader")

// BorrowPipe opens what writer has as the descriptor fd, if that is a pipe which reader reads.
// It never opens a file, or a pipe to another process. Both processes run as user.
func BorrowPipe(reader, writer Info, fd int, user *User) (pipe *BorrowedPipe, err error) {
	err = user.Try(func() error {
		name, err := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", writer.PID, fd))
		if err != nil || !strings.HasPrefix(name, "pipe:") {
			return errNoSuchPipe
		}
		dir := fmt.Sprintf("/proc/%d/fd/", reader.PID)
		links, _ := os.ReadDir(dir)
		for _, link := range links {
			// A link's mode says how its descriptor was opened.
			if target, _ := os.Readlink(dir + link.Name()); target != name {
				continue
			} else if info, err := link.Info(); err == nil && info.Mode()&0o600 == 0o400 {
				pipe, err = openPipe(dir+link.Name(), name)
				return err
			}
		}
		return errNoSuchPipe
	})
	return pipe, err
}

// openPipe checks what it has opened, since the descriptor may by now stand for something else.
func openPipe(path, name string) (*BorrowedPipe, error) {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	pipe := &BorrowedPipe{fd}
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO || name != fmt.Sprintf("pipe:[%d]", stat.Ino) {
		pipe.Close()
		return nil, errNoSuchPipe
	}
	return pipe, nil
}

// TryWrite never waits. It writes up to 4096 bytes whole or not at all, and reports which.
func (p *BorrowedPipe) TryWrite(data []byte) bool {
	_, err := unix.Write(p.fd, data)
	return err == nil
}

// IsEmpty reports whether the reader has read all that was written.
func (p *BorrowedPipe) IsEmpty() bool { return unreadBytes(p.fd) == 0 }

// Close lets the reader see the pipe's end, once its other writers have closed it too.
func (p *BorrowedPipe) Close() { _ = unix.Close(p.fd) }

// Writes returns how many writes the processes, which run as user, have made to anything.
func Writes(processes []Info, user *User) (writes uint64) {
	_ = user.Try(func() error {
		for _, p := range processes {
			if process, err := procfs.NewProc(p.PID); err == nil {
				counts, _ := process.IO() // One that has gone, or is hidden from us, counts as none.
				writes += counts.SyscW
			}
		}
		return nil
	})
	return writes
}
