package proc

import (
	"context"
	"os"
	"syscall"
	"time"
)

// KillLeftovers kills what descends from a session leader that has exited, and
// returns once it is gone or ctx ends. A process that left the session and lost
// its parent can be traced only if init adopted it; init may be nil.
func KillLeftovers(ctx context.Context, leader Info, init *Init) {
	if init != nil && !hasChildren() {
		return
	}
	self, _ := Inspect(os.Getpid())
	killTrees(ctx, func(p Info) bool {
		// Hooks' daemons are older than the leader, and an importer's commands share our session.
		adopted := init != nil && p.PPID == self.PID && p.Session != self.Session && p.youngerThan(leader)
		return adopted || p.Session == leader.PID && p.PID != leader.PID
	})
}

// KillDescendants kills every descendant of this process, and returns once
// they are gone or ctx ends.
func (*Init) KillDescendants(ctx context.Context) {
	if hasChildren() {
		killTrees(ctx, func(p Info) bool { return p.PPID == os.Getpid() })
	}
}

// killTrees looks again after each round, since a process can fork until it dies.
func killTrees(ctx context.Context, isRoot func(Info) bool) {
	for pause := time.Millisecond; ; pause *= 2 {
		signalled := false
		for _, p := range withDescendants(table(), isRoot) {
			// What a job started through sudo is beyond us, and not worth waiting for.
			if !p.zombie() && syscall.Kill(p.PID, syscall.SIGKILL) == nil {
				signalled = true
			}
		}
		if !signalled {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func withDescendants(rows []Info, isRoot func(Info) bool) []Info {
	var found []Info
	children := make(map[int][]Info)
	for _, p := range rows {
		if isRoot(p) {
			found = append(found, p)
		} else {
			children[p.PPID] = append(children[p.PPID], p)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
	}
	return found
}
