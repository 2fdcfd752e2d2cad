package proc

import (
	"os"

	"golang.org/x/sys/unix"
)

// ShareFolder announces that an open folder is in use until it is closed, and reports
// whether someone else has announced the same. It takes a read lock, which blocks nobody.
func ShareFolder(folder *os.File) (usedElsewhere bool) {
	_ = unix.FcntlFlock(folder.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}) // The next call fails too if this does.
	conflict := unix.Flock_t{Type: unix.F_WRLCK}
	return unix.FcntlFlock(folder.Fd(), unix.F_OFD_GETLK, &conflict) == nil && conflict.Type != unix.F_UNLCK
}
