package supervisor

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/internal/prepare"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/runner/identity"
	"github.com/runner-init/runner-init/registration"
)

// busyPause is the first wait for GitHub to notice that a job has ended.
const busyPause = 250 * time.Millisecond

func (prepareHome) perform(l *loop) {
	l.begin(func(ctx context.Context) event {
		ctx, cancel := context.WithTimeout(ctx, l.plan.Limit())
		defer cancel()
		err := l.plan.Run(ctx)
		l.startScript = l.plan.Listener.KeepStartScript()
		return prepared{l.config.explain(err)}
	})
}

func (a recycle) perform(l *loop) {
	l.begin(func(ctx context.Context) event {
		if a.keepRegistration {
			l.registrar.Release()
		}
		return prepared{l.config.explain(l.plan.Recycle(ctx))}
	})
}

func (register) perform(l *loop) {
	l.begin(func(ctx context.Context) event {
		runner, err := l.registrar.Register(ctx)
		return registered{runner, l.config.explain(err)}
	})
}

func (awaitUpdate) perform(l *loop) {
	l.begin(func(ctx context.Context) event {
		l.restoreStartScript()
		l.plan.Listener.AwaitUpdate(ctx)
		return updateInstalled{}
	})
}

func (l *loop) restoreStartScript() {
	if err := l.startScript.Restore(); err != nil {
		l.log.Warn("a self-update has replaced run.sh, and it cannot be put back", "error", err)
	}
}

func (a launch) perform(l *loop) {
	l.cancelTask()
	if previous := l.listener; previous != nil {
		l.listener = nil
		l.background.Go(previous.Close)
		l.restoreStartScript()
	}
	if failure := a.start(l); failure != nil {
		l.followUps = append(l.followUps, launchFailed{failure})
	}
}

func (a launch) start(l *loop) *Error {
	found, err := registration.Verify(l.config.Home)
	if err != nil {
		return l.config.explain(err)
	}
	if found.ID != a.runnerID {
		return because(RunnerConfigInvalid, "Keep jobs and other runners from writing to the runner's home",
			"the files in %s name runner %d, and no longer %d", l.config.Home, found.ID, a.runnerID)
	}
	l.listener, err = l.plan.Listener.Start(l.life, runner.Launch{
		Once:      a.once,
		Heartbeat: l.config.OfflineTimeout > 0,
		Stdout:    l.stdout,
		Stderr:    l.stderr,
		Init:      l.host.init,
		Emit:      func(e runner.Event) { l.post(heard(e)) },
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
		return because(PreflightFailed, "Check that the runner is built for this architecture, that the image has glibc, and that its user may run it",
			"cannot start the listener: %w", err)
	default:
		return because(ListenerFailed, "Check the container's limits on memory and processes, and its disk", "cannot start the listener: %w", err)
	}
}

func (dismissListener) perform(l *loop) { l.listener.Dismiss() }
func (cancelJob) perform(l *loop)       { l.listener.CancelJob() }
func (killListener) perform(l *loop)    { l.listener.Kill() }

func (a withdraw) perform(l *loop) {
	l.begin(func(ctx context.Context) event {
		ctx, cancel := context.WithTimeout(ctx, a.limit)
		defer cancel()
		err := l.registrar.Remove(ctx)
		if isBusy(err) {
			return withdrawn{busy: true}
		}
		return withdrawn{failure: whatHappened(err)}
	})
}

func (a finish) perform(l *loop) {
	// The time counts from now, while a cancelled registration may still be settling.
	removeBy := earliest(time.Now().Add(removalLimit), l.machine.stop.doneBy)
	l.begin(func(ctx context.Context) event {
		if a.keepRegistration {
			l.registrar.Release()
		}
		var failure error
		if !a.skipRemoval {
			failure = l.remove(ctx, removeBy)
		}
		// "remove" gets the same answer for a runner that is gone as for an expired token.
		if a.spent && detailOf(failure).Status == http.StatusNotFound {
			failure = nil
		}
		if l.config.options.AlwaysClearFiles {
			if err := (identity.Place{Dir: l.plan.Listener.Home}).Clear(); err != nil {
				l.log.Warn("cannot remove the runner's files", "error", err)
			}
		}
		l.restoreStartScript()
		env := proc.Environ(l.config.Env).
			With("RUNNER_INIT_EXIT_REASON", string(a.outcome.Reason)).
			With("RUNNER_INIT_EXIT_CODE", strconv.Itoa(a.outcome.ExitCode()))
		if err := l.plan.Hooks.Run(ctx, prepare.PostStop, env); err != nil {
			l.log.Warn("a post-stop hook failed", "error", err)
		}
		return finished{removalFailure: whatHappened(failure)}
	})
}

// remove outwaits a refusal as busy: the listener has gone, so no job is left to spare.
func (l *loop) remove(ctx context.Context, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for pause := busyPause; ; pause *= 2 {
		err := l.registrar.Remove(ctx)
		if !isBusy(err) || time.Until(deadline) < pause+busyPause {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// detailOf returns the zero value for an error that is not of the registrar's.
func detailOf(err error) *registration.Error {
	if failure, ok := errors.AsType[*registration.Error](err); ok {
		return failure
	}
	return &registration.Error{Err: err}
}

func isBusy(err error) bool { return detailOf(err).Kind == registration.Busy }

// whatHappened leaves out the advice, which is about registering.
func whatHappened(err error) string {
	if err == nil {
		return ""
	}
	return detailOf(err).Err.Error()
}
