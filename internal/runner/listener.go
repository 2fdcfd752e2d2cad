package runner

import (
	"context"
	"fmt"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/tidy"
)

const (
	traceVariable = "GITHUB_ACTIONS_RUNNER_TRACE"
	// DeprecatedCodeVariable asks the listener for [ExitDeprecated] in place of [ExitFatal].
	DeprecatedCodeVariable = "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE"

	// followDelay keeps inotify, which takes milliseconds to close, out of the
	// way of a listener that exits straight after its job.
	followDelay = 100 * time.Millisecond
	// sweepLimit bounds the wait for leftovers that are stuck in the kernel.
	sweepLimit = time.Second
)

// Launch says how to start a listener.
type Launch struct {
	// Once ends the listener after one job, though its registration is not ephemeral.
	Once bool
	// Heartbeat has the listener log its polls.
	Heartbeat      bool
	Stdout, Stderr io.Writer
	// Init lets leftovers be found that have left the listener's session. It may be nil.
	Init *proc.Init
	// Emit gets every event in order, on one goroutine.
	Emit func(Event)
}

// Listener is a started Runner.Listener.
type Listener struct {
	launch  Launch
	process *proc.Process
	info    proc.Info
	diag    *diag
	tasks   sync.WaitGroup

	stdout, stderr *stream
	// inbox carries work to the goroutine that owns the fields below it.
	inbox      chan func()
	dismissals chan struct{}
	ended      chan struct{}

	jobs       jobTracker
	lookTimer  *time.Timer
	lookIsSoon bool
	unfollow   context.CancelFunc
	signalled  bool
	oomKills   int
}

// Start launches the listener. When ctx ends it is killed, and its output is
// no longer passed on.
func (i Installation) Start(ctx context.Context, launch Launch) (*Listener, error) {
	if err := i.Home.Mkdir(DiagFolder); err != nil {
		return nil, fmt.Errorf("cannot make the log folder: %w", err)
	}
	_ = i.Home.Remove(updateFlag) // A stale one would cut the wait for the next update short.

	l := &Listener{
		launch:     launch,
		diag:       newDiag(i.Home),
		inbox:      make(chan func()),
		dismissals: make(chan struct{}, 1),
		ended:      make(chan struct{}),
	}
	l.stdout, l.stderr = &stream{next: launch.Stdout}, &stream{next: launch.Stderr}
	l.stdout.lines.Each, l.stderr.lines.Each = l.readStdout, l.readStderr

	command := i.command("run")
	command.Session, command.Stdout, command.Stderr = true, l.stdout, l.stderr
	command.Env = command.Env.With(DeprecatedCodeVariable, "1")
	if launch.Once {
		command.Args = append(command.Args, "--once")
	}
	if launch.Heartbeat && command.Env.Get(traceVariable) == "" {
		command.Env = command.Env.With(traceVariable, "1")
		l.stdout.next = &verboseFilter{next: launch.Stdout}
	}

	var err error
	if l.process, err = proc.Start(command); err != nil {
		return nil, err
	}
	l.info, _ = proc.Inspect(l.process.PID())
	l.tasks.Go(func() { l.observe(ctx) })
	return l, nil
}

// Dismiss asks the listener to exit, unless a job has started: then it does
// nothing, and [JobStarted] has been or will be emitted.
func (l *Listener) Dismiss() {
	select {
	case l.dismissals <- struct{}{}:
	default:
	}
}

// CancelJob asks the listener to cancel its job and exit.
func (l *Listener) CancelJob() { l.process.Signal(syscall.SIGTERM) }

// Kill kills the listener.
func (l *Listener) Kill() { l.process.Signal(syscall.SIGKILL) }

// Close lets go of a listener that has exited, or whose context has ended, and
// returns once nothing of it is running in this process.
func (l *Listener) Close() {
	l.tasks.Wait()
	l.process.Close()
	l.diag.close()
}

// post runs work on the observing goroutine, unless that has ended.
func (l *Listener) post(work func()) {
	select {
	case l.inbox <- work:
	case <-l.ended:
	}
}

func (l *Listener) readStdout(line []byte) {
	if event, ok := parseStdout(line); ok {
		text := string(line)
		l.post(func() {
			l.jobs.onLine(time.Now(), text, event)
			l.lookIn(l.jobs.interval())
		})
	}
}

func (l *Listener) readStderr(line []byte) {
	if isHeadline(line) {
		l.stderr.lastHeadline = append(l.stderr.lastHeadline[:0], line...)
	}
	if event, ok := parseStderr(line); ok {
		l.post(func() { l.launch.Emit(event) })
	}
}

// observe turns all that is seen of the listener into one stream of events.
func (l *Listener) observe(ctx context.Context) {
	l.jobs = jobTracker{workers: childrenOf(l.info.PID), emit: func(event Event) { l.emitChecked(ctx, event) }}
	l.oomKills = proc.OOMKills()
	l.lookTimer = time.NewTimer(idleInterval)
	defer l.lookTimer.Stop()
	l.followLog(ctx)

	exits := make(chan Event, 1)
	l.tasks.Go(func() {
		exit := l.process.Wait(ctx)
		l.stdout.end()
		exits <- Event{Kind: Exited, Exit: exit, Text: tidy.Line(l.stderr.end(), maxQuote)}
	})
	for {
		select {
		case work := <-l.inbox:
			work()
		case <-l.lookTimer.C:
			l.look()
		case <-l.dismissals:
			if l.look(); l.jobs.job == nil {
				l.signalled = true
				l.unfollow()
				l.process.Signal(syscall.SIGTERM)
				l.process.Signal(syscall.SIGCONT) // A stopped listener can then still end its session.
			}
		case exited := <-exits:
			l.conclude(ctx, exited)
			return
		}
	}
}

func (l *Listener) look() {
	l.jobs.look(time.Now())
	l.lookIn(l.jobs.interval())
}

func (l *Listener) lookIn(delay time.Duration) {
	l.lookIsSoon = delay <= expectedInterval
	l.lookTimer.Reset(delay)
}

// emitChecked passes on an event that the job tracker vouches for. The log is
// not followed in a job, when it decides nothing and changes all the time.
func (l *Listener) emitChecked(ctx context.Context, event Event) {
	switch event.Kind {
	case JobStarted:
		event.TooLate = l.signalled
		l.unfollow()
	case JobEnded, JobAbandoned:
		event.OutOfMemory = l.sawOOMKill()
		l.followLog(ctx)
	default:
	}
	l.launch.Emit(event)
}

func (l *Listener) followLog(ctx context.Context) {
	following, unfollow := context.WithCancel(ctx)
	l.unfollow = unfollow
	l.tasks.Go(func() {
		select {
		case <-following.Done():
			return
		case <-time.After(followDelay):
		}
		l.diag.follow(following,
			func(kind Kind) { l.post(func() { l.launch.Emit(Event{Kind: kind}) }) },
			func() { l.post(l.lookSoon) })
	})
}

// lookSoon finds a worker whose "Running job" line was missed, and gives the line time to come first.
func (l *Listener) lookSoon() {
	if !l.lookIsSoon {
		l.lookIn(expectedInterval)
	}
}

func (l *Listener) sawOOMKill() bool {
	before := l.oomKills
	l.oomKills = proc.OOMKills()
	return l.oomKills > before
}

func (l *Listener) conclude(ctx context.Context, exited Event) {
	close(l.ended)
	l.jobs.onExit(exited.Exit, l.signalled)
	l.unfollow()
	exited.OutOfMemory = !exited.Exit.Success() && l.sawOOMKill()
	// The update script is a leftover too, and has to finish.
	if !ExitedToUpdate(exited.Exit) || l.jobs.job != nil {
		sweeping, cancel := context.WithTimeout(context.WithoutCancel(ctx), sweepLimit)
		defer cancel()
		proc.KillLeftovers(sweeping, l.info, l.launch.Init)
	}
	l.launch.Emit(exited)
}
