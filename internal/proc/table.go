package proc

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Fields of /proc/PID/stat, numbered as in proc(5).
const (
	fieldState       = 3
	fieldParent      = 4
	fieldSession     = 6
	fieldChildFaults = 11
	fieldThreads     = 20
	fieldStartTime   = 22
	fieldArgStart    = 48
	fieldArgEnd      = 49
	fieldEnvStart    = 50
	fieldEnvEnd      = 51
)

// Info is a process's row in the process table at one moment.
type Info struct {
	PID    int
	name   string
	fields []string // From fieldState on.
}

// Inspect returns the row of a process, if it exists.
func Inspect(pid int) (Info, bool) {
	data, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The name stands in parentheses, and may contain them too.
	opening, closing := bytes.IndexByte(data, '('), bytes.LastIndexByte(data, ')')
	if err != nil || opening < 0 || closing < opening {
		return Info{}, false
	}
	info := Info{PID: pid, name: string(data[opening+1 : closing]), fields: strings.Fields(string(data[closing+1:]))}
	return info, len(info.fields) > fieldStartTime-fieldState
}

func (i Info) number(field int) int64 {
	if field-fieldState >= len(i.fields) {
		return 0
	}
	n, _ := strconv.ParseInt(i.fields[field-fieldState], 10, 64)
	return n
}

func (i Info) parent() int  { return int(i.number(fieldParent)) }
func (i Info) session() int { return int(i.number(fieldSession)) }

// zombie counts threads, since the state is that of the first thread alone.
func (i Info) zombie() bool { return i.fields[0] == "Z" && i.number(fieldThreads) <= 1 }

// youngerThan falls back on the ids, since start times are only as fine as a clock tick.
func (i Info) youngerThan(other Info) bool {
	mine, theirs := i.number(fieldStartTime), other.number(fieldStartTime)
	return mine > theirs || mine == theirs && i.PID > other.PID
}

// Alive reports whether this very process is still running.
func (i Info) Alive() bool {
	now, ok := Inspect(i.PID)
	return ok && !now.zombie() && now.number(fieldStartTime) == i.number(fieldStartTime)
}

// ReapedMark is a number that changes whenever the process reaps a child.
func (i Info) ReapedMark() int64 { return i.number(fieldChildFaults) }

// FindChild returns a running child, with the given name, of a session leader.
func FindChild(leader int, name string) (Info, bool) {
	for _, pid := range pids() {
		// Asking for the session is far cheaper than reading the row.
		if session, err := unix.Getsid(pid); err != nil || session != leader || pid == leader {
			continue
		}
		if info, ok := Inspect(pid); ok && info.name == name && info.parent() == leader && !info.zombie() {
			return info, true
		}
	}
	return Info{}, false
}

func pids() []int {
	dir, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer func() { _ = dir.Close() }()
	names, _ := dir.Readdirnames(-1)
	var pids []int
	for _, name := range names {
		if name[0] >= '1' && name[0] <= '9' {
			pid, _ := strconv.Atoi(name)
			pids = append(pids, pid)
		}
	}
	return pids
}

func table() []Info {
	var rows []Info
	for _, pid := range pids() {
		if info, ok := Inspect(pid); ok {
			rows = append(rows, info)
		}
	}
	return rows
}
