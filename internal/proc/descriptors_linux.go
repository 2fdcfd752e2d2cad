package proc

import (
	"os"

	"golang.org/x/sys/unix"
)

// openPidfd returns a descriptor that the Go runtime can wait for without a thread.
func openPidfd(pid int) (*os.File, error) {
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, true) // It cannot fail for a descriptor that is open.
	return os.NewFile(uintptr(fd), "pidfd"), nil
}

func unreadBytes(pipe int) uint32 {
	n, _ := unix.IoctlGetUint32(pipe, unix.TIOCINQ)
	return n
}
