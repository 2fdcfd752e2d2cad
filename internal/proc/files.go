package proc

import (
	"os"
	"slices"
	"strconv"
	"strings"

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
	v4, err := os.ReadFile("/proc/net/tcp")
	v6, _ := os.ReadFile("/proc/net/tcp6") // IPv6 may be off.
	for line := range strings.Lines(string(v4) + string(v6)) {
		const queues, inode = 4, 9 // The columns. The first is "unsent:unread", in hex.
		fields := strings.Fields(line)
		if len(fields) <= inode || !slices.Contains(open, "socket:["+fields[inode]+"]") {
			continue
		}
		_, hex, _ := strings.Cut(fields[queues], ":")
		if unread, _ := strconv.ParseUint(hex, 16, 64); unread > 1 { // The end of a connection counts as one byte.
			return true, nil
		}
	}
	return false, err
}
