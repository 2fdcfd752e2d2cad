package runner

import (
	"context"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/internal/proc"
)

const (
	workerName = "Runner.Worker"
	// sweepLimit bounds the wait for processes that are stuck in the kernel.
	sweepLimit = time.Second
)

// processTable is what an observer needs to know of the listener's process and its children.
type processTable interface {
	findWorker() (worker, bool)
	// reapedMark changes whenever the listener reaps a child.
	reapedMark() int64
	// hasUnreadInput reports whether a socket of the listener's may hold data that it has not read.
	hasUnreadInput() bool
}

// worker is the process of one job.
type worker interface {
	Alive() bool
	// killSteps kills all that the worker has started, and kill the worker itself.
	killSteps()
	kill()
}

// listenerProcess is the real [processTable].
type listenerProcess struct {
	proc.Info
	user *proc.User
	init *proc.Init
}

func (l listenerProcess) findWorker() (worker, bool) {
	info, err := proc.FindChild(l.PID, workerName)
	return workerProcess{info, l}, err == nil
}

func (l listenerProcess) reapedMark() int64 {
	now, _ := proc.Inspect(l.PID)
	return now.ReapedMark()
}

func (l listenerProcess) hasUnreadInput() bool {
	unread, err := l.HasUnreadTCP(l.user)
	return unread || err != nil
}

// ownsLog gives the benefit of the doubt to a listener that has gone, or whose files we may not see.
func (l listenerProcess) ownsLog(name string) bool {
	open, _ := l.OpenFiles(l.user)
	return len(open) == 0 || slices.ContainsFunc(open, func(path string) bool { return filepath.Base(path) == name })
}

func (l listenerProcess) killLeftovers() {
	ctx, cancel := context.WithTimeout(context.Background(), sweepLimit)
	defer cancel()
	proc.KillLeftovers(ctx, l.Info, l.init)
}

type workerProcess struct {
	proc.Info
	listener listenerProcess
}

func (w workerProcess) killSteps() {
	ctx, cancel := context.WithTimeout(context.Background(), sweepLimit)
	defer cancel()
	proc.KillJob(ctx, w.listener.Info, w.Info, w.listener.init)
}

func (w workerProcess) kill() {
	if w.Alive() {
		_ = syscall.Kill(w.PID, syscall.SIGKILL)
	}
}
