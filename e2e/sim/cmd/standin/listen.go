//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// listener is the state of the run command. Only its loop changes it.
type listener struct {
	*process
	settings settings
	clientID string
	once     bool

	job    *dispatch
	rested time.Time // when the next job may start
	update *wire.Update
	// leave, once set, ends the listener as soon as it has no job, and returns the exit code.
	leave func() int
}

func (l *listener) state() wire.Listener {
	return wire.Listener{
		ClientID: l.clientID, Version: l.version, DisableUpdate: bool(l.settings.DisableUpdate),
		Busy: l.job != nil, Cancelling: l.job != nil && l.job.cancelled, Updating: l.update != nil,
	}
}

func (l *listener) listen() int {
	for l.leave == nil || l.job != nil {
		if l.update != nil && l.job == nil {
			return l.disconnect(l.startUpdate())
		}
		l.handleNextEvent()
	}
	return l.leave()
}

// handleNextEvent hangs up on the open poll whenever something else happens, as the real listener does.
func (l *listener) handleNextEvent() {
	ctx, hangUp := context.WithCancel(context.Background())
	defer hangUp()
	polled := make(chan polled, 1)
	if l.leave == nil {
		go l.pollUntilMessage(ctx, l.state(), polled)
	}
	var finished <-chan wire.Result
	if l.job != nil {
		finished = l.job.finished
	}

	select {
	case sig := <-l.signals:
		l.announce(sig)
		code := exitSuccess
		if sig == syscall.SIGTERM {
			code = exitSIGTERM
		}
		l.stop(func() int { return l.disconnect(code) })
	case result := <-finished:
		hangUp()
		l.complete(result)
	case got := <-polled:
		l.receive(got)
	}
}

// stop cancels the job, if there is one, and then leaves.
func (l *listener) stop(leave func() int) {
	l.leave = leave
	if l.job != nil {
		l.job.cancel()
	}
}

func (l *listener) failWith(code int, message string) {
	l.stop(func() int { return l.fail(l.disconnect(code), "An error occurred: "+message) })
}

func (l *listener) retire() int {
	l.removeIdentity()
	return exitSuccess
}

func (l *listener) receive(got polled) {
	switch {
	case got.exhausted != "":
		l.failWith(exitRetryable, got.exhausted)
	case got.refusal() == wire.RunnerNotFound:
		l.printError("The runner no longer exists on the server. Cleaning up local configuration.")
		l.stop(l.retire)
	case got.refusal() == wire.VersionTooOld:
		code := exitTerminated
		if switchedOn("ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE") {
			code = exitDeprecated
		}
		l.failWith(code, fmt.Sprintf("Runner version v%s is deprecated and cannot receive messages.", l.version))
	case got.refusal() == wire.SessionInvalid:
		if code, ok := l.connect(); !ok {
			l.stop(func() int { return code })
		}
	case got.status == http.StatusUnauthorized:
		l.failWith(exitTerminated, "Error: Unauthorized")
	case got.message.Job != nil:
		l.accept(*got.message.Job)
	case got.message.Cancel:
		l.job.cancel()
	case got.message.Update != nil:
		l.update = got.message.Update
		l.print("Runner update in progress, do not shutdown runner.")
		l.print("Downloading " + l.update.Version + " runner")
		l.print("Waiting for current job finish running.")
	}
}
