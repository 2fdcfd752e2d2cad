//go:build linux

package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// dispatch is a job, as its listener sees it.
type dispatch struct {
	wire.Assignment
	finished  chan wire.Result
	cancelled bool
	abort     context.CancelFunc
}

// workOrder is what a worker reads from its stdin.
type workOrder struct {
	wire.Assignment
	Workspace string
}

func (d *dispatch) cancel() {
	if !d.cancelled {
		d.cancelled = true
		time.AfterFunc(d.CancelTime, d.abort)
	}
}

func (l *listener) accept(job wire.Assignment) {
	time.Sleep(time.Until(l.rested))
	ctx, cancel := context.WithTimeout(context.Background(), l.Timing.PollTimeout)
	defer cancel()
	if got, err := l.send(ctx, http.MethodPost, l.ServiceURL+wire.AcquirePath, "", wire.Encode(job.ID)); err != nil || !got.ok() {
		l.log(failure, "Runner", "Caught exception from acquiring job message.")
		time.Sleep(l.Timing.RetryDelay)
		return
	}
	switch job.Mishap {
	case wire.Vanishes:
		l.log(info, "Runner", fmt.Sprintf("Skipping message Job. Job message not found '%d'.", job.ID))
	case wire.AlreadyAcquired:
		l.log(info, "Runner", fmt.Sprintf("Skipping message Job. Job message already acquired '%d'.", job.ID))
	case wire.Withdrawn:
		if l.settings.Ephemeral {
			l.leave = l.retire
		}
	default:
		l.print(timestamp() + ": Running job: " + job.Name)
		running, abort := context.WithCancel(context.Background())
		started := &dispatch{Assignment: job, finished: make(chan wire.Result, 1), abort: abort}
		l.job = started
		go func() { started.finished <- l.runWorker(running, job) }()
	}
}

func (l *listener) runWorker(ctx context.Context, job wire.Assignment) wire.Result {
	if job.Mishap == wire.NoWorker {
		<-ctx.Done()
		return wire.Canceled
	}
	order := workOrder{job, filepath.Join(l.workFolder(l.settings), "app", "app")}
	worker := exec.CommandContext(ctx, filepath.Join(l.bin, workerName), "spawnclient", "0", "1")
	worker.Stdin = bytes.NewReader(wire.Encode(order))
	// Through a pipe: the real worker does not hold the listener's stdout.
	worker.Stdout = struct{ io.Writer }{os.Stdout}
	worker.Env = append(os.Environ(), "CI=true", "GITHUB_ACTIONS=true", "GITHUB_WORKSPACE="+order.Workspace)
	if worker.Run() != nil {
		return wire.Failed
	}
	return wire.Succeeded
}

func (l *listener) complete(result wire.Result) {
	job := l.job
	l.job = nil
	job.abort()
	if job.cancelled {
		result = wire.Canceled
	}
	tell(l.process, wire.CompletePath, wire.Completion{Job: job.ID, Result: result})
	l.print(timestamp() + ": Job " + job.Name + " completed with result: " + string(result))
	l.rested = time.Now().Add(l.Timing.JobGap)
	switch {
	case l.leave != nil: // an ephemeral runner that is stopped keeps its files
	case bool(l.settings.Ephemeral):
		l.leave = l.retire
	case l.once:
		l.leave = func() int { return l.disconnect(exitSuccess) }
	}
}
