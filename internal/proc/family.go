package proc

import (
	"slices"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Children returns the running children that are in the process's session.
func (i Info) Children() []Info {
	return slices.DeleteFunc(i.session(), func(p Info) bool { return p.PPID != i.PID })
}

// Family returns the process, and then its running descendants in its session, parents first.
func (i Info) Family() []Info {
	return withDescendants(i.session(), func(p Info) bool { return p.PID == i.PID })
}

// session reads only the rows of one session, which is far cheaper than the whole table.
func (i Info) session() (rows []Info) {
	processes, _ := procfs.AllProcs()
	for _, p := range processes {
		if session, err := unix.Getsid(p.PID); err == nil && session == i.Session {
			if stat, err := p.Stat(); err == nil && !(Info{stat}).zombie() {
				rows = append(rows, Info{stat})
			}
		}
	}
	return rows
}
