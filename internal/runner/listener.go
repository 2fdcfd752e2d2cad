package runner

import (
	"context"
	"fmt"
	"io"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner/identity"
	"github.com/runner-init/runner-init/internal/tidy"
	"github.com/runner-init/runner-init/internal/usage"
)

const (
	traceVariable = "GITHUB_ACTIONS_RUNNER_TRACE"
	// DeprecatedCodeVariable asks the listener for an exit code of its own when its version is refused.
	DeprecatedCodeVariable = "ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE"

	// How often to look at a listener that is about to start or end a job, at one in a job, and at an idle one.
	closeInterval = 25 * time.Millisecond
	jobInterval   = time.Second
	idleInterval  = 5 * time.Second
)

// Launch says how to start a listener.
type Launch struct {
	// Once ends the listener after one job, though its registration is not ephemeral.
	Once bool
	// OfflineTimeout is the watchdog's. Unless it is zero, the listener logs its polls.
	OfflineTimeout time.Duration
	Stdout, Stderr io.Writer
	// Init lets leftovers be found that have left the listener's session. It may be nil.
	Init *proc.Init
	// Limits is what each job is measured against.
	Limits usage.Limits
	// Annotations lets [Listener.Annotate] reach the running step.
	Annotations bool
	// Emit gets every event in order, on the goroutine of [Listener.Observe], and
	// a job's shortages on another. It returns once the event before has been handled.
	Emit func(lifecycle.Event)
}

// Listener is a started Runner.Listener.
type Listener struct {
	launch         Launch
	process        *proc.Process
	table          listenerProcess
	stdout, stderr *stream

	// observer belongs to the goroutine of Observe, to which inbox carries work until ended is closed.
	observer *observer
	inbox    chan func()
	signals  chan lifecycle.Signal
	ended    chan struct{}
}

// Start launches the listener. The caller must call [Listener.Observe].
func (i Installation) Start(launch Launch) (*Listener, error) {
	if err := i.Home.Mkdir(DiagFolder); err != nil {
		return nil, fmt.Errorf("cannot make the log folder: %w", err)
	}
	identity.Place{Dir: i.Home}.DropDamagedMigrations()
	_ = i.Home.Remove(updateFlag) // A stale one would cut the wait for the next update short.

	traced := launch.OfflineTimeout > 0 && i.Env.Get(traceVariable) == ""
	if traced {
		scrubLatestLog(diagOf(i.Home))
	}
	l := &Listener{
		launch:   launch,
		observer: newObserver(i.Home, traced, launch),
		inbox:    make(chan func()),
		signals:  make(chan lifecycle.Signal, 8),
		ended:    make(chan struct{}),
	}
	l.stdout, l.stderr = &stream{next: launch.Stdout}, &stream{next: launch.Stderr}
	l.stdout.lines.Each, l.stderr.lines.Each = l.readStdout, l.readStderr

	command := i.command("run")
	command.Session, command.Stdout, command.Stderr = true, l.stdout, l.stderr
	command.Env = command.Env.With(DeprecatedCodeVariable, "1")
	if launch.Once {
		command.Args = append(command.Args, "--once")
	}
	if traced {
		command.Env = command.Env.With(traceVariable, "1")
		l.stdout.next = &verboseFilter{next: launch.Stdout}
	}

	var err error
	if l.process, err = proc.Start(command); err != nil {
		return nil, err
	}
	info, _ := proc.Inspect(l.process.PID())
	l.table = listenerProcess{Info: info, user: i.Home.Owner, init: launch.Init}
	l.observer.children, l.observer.listenerTail.isOwn = l.table, l.table.ownsLog
	return l, nil
}

// Observe emits the listener's events up to its exit. When ctx ends, the listener is killed.
func (l *Listener) Observe(ctx context.Context) {
	defer close(l.ended)
	defer l.observer.close()
	l.launch.Emit(lifecycle.ListenerStarted{})

	exits := make(chan proc.Exit)
	var lastError string
	go func() {
		exit := l.process.Wait(ctx)
		l.stdout.end()
		lastError = tidy.Line(l.stderr.end(), maxQuote)
		exits <- exit
	}()
	for next := time.NewTimer(l.interval()); ; {
		before := l.interval()
		select {
		case work := <-l.inbox:
			if work(); l.interval() < before {
				next.Reset(l.interval())
			}
		case signal := <-l.signals:
			l.onSignal(signal)
			next.Reset(0)
		case now := <-next.C:
			l.observer.look(now)
			next.Reset(l.interval())
		case exit := <-exits:
			l.conclude(exit, lastError)
			return
		}
	}
}

func (l *Listener) interval() time.Duration {
	switch j := l.observer.job; {
	case j == nil && l.launch.OfflineTimeout > 0:
		return min(idleInterval, l.launch.OfflineTimeout/20)
	case j == nil:
		return idleInterval
	case j.worker == nil || j.workerExited || j.closely:
		return closeInterval
	case !j.identified:
		return identifyInterval
	default:
		return jobInterval
	}
}

func (l *Listener) conclude(exit proc.Exit, lastError string) {
	exited := lifecycle.ListenerExited{Kind: exitKind(exit), Text: "the listener " + exit.String()}
	if lastError != "" {
		exited.Text += ": " + lastError
	}
	if exited.Kind == lifecycle.ExitDone && !(Installation{Home: l.observer.home}).has(".runner") {
		exited.Kind = lifecycle.ExitUnregistered
	}
	l.observer.onExit(exited.Kind)
	exited.OutOfMemory = !exit.Success() && l.observer.sawOOMKill()
	if exited.Kind != lifecycle.ExitToUpdate { // The update script is a leftover too, and has to finish first.
		l.Sweep()
	}
	l.launch.Emit(exited)
}

func exitKind(exit proc.Exit) lifecycle.ExitKind {
	switch exit.Code {
	case 0, 100, 101, 102, 103, 104, 105: // On request, the listener adds its one job's result to 100.
		return lifecycle.ExitDone
	case 1:
		return lifecycle.ExitFatal
	case 3, 4:
		return lifecycle.ExitToUpdate
	case 5:
		return lifecycle.ExitConflict
	case 7:
		return lifecycle.ExitDeprecated
	default:
		return lifecycle.ExitCrashed
	}
}

// Sweep kills what a listener that has exited left behind.
func (l *Listener) Sweep() { l.table.killLeftovers() }

// Check emits all that the listener has done so far, and then says what may follow.
func (l *Listener) Check() (checked lifecycle.Checked) {
	done := make(chan struct{})
	if l.post(func() {
		defer close(done)
		l.observer.look(time.Now())
		checked.MessageInHand = l.observer.hasMessage()
	}) {
		<-done
	}
	return checked
}

// Signal performs one of the machine's signals. It never blocks.
func (l *Listener) Signal(signal lifecycle.Signal) {
	switch signal {
	case lifecycle.TerminateListener:
		l.process.Signal(syscall.SIGTERM)
		l.process.Signal(syscall.SIGCONT) // A stopped listener can then still end its session.
	case lifecycle.KillListener:
		l.process.Signal(syscall.SIGKILL)
	case lifecycle.PauseListener:
		l.process.Signal(syscall.SIGSTOP)
	case lifecycle.ResumeListener:
		l.process.Signal(syscall.SIGCONT)
	case lifecycle.KillSteps, lifecycle.KillWorker, lifecycle.WatchClosely:
		select {
		case l.signals <- signal:
		default: // Only repeats can fill the queue.
		}
	}
}

// onSignal performs a signal that is about the present job.
func (l *Listener) onSignal(signal lifecycle.Signal) {
	if signal != lifecycle.WatchClosely {
		l.observer.killJob(signal == lifecycle.KillWorker)
	} else if j := l.observer.job; j != nil {
		j.closely = true
	}
}

// Annotate tells the present job's author, through the running step or else the next. It never blocks.
func (l *Listener) Annotate(annotation Annotation) {
	if watch := l.observer.watch.Load(); watch != nil {
		watch.annotate(annotation)
	}
}

// Close waits for the listener's exit, and stops passing on the output of what it left behind.
func (l *Listener) Close() {
	<-l.ended
	l.process.Close()
}

// post hands work to the goroutine of Observe, unless that has ended.
func (l *Listener) post(work func()) (taken bool) {
	select {
	case l.inbox <- work:
		return true
	case <-l.ended:
		return false
	}
}

func (l *Listener) readStdout(line []byte) {
	if event := parseStdout(line); event != nil {
		text := string(line)
		l.post(func() {
			l.observer.onStdout(time.Now(), text, event)
			l.observer.readLogs() // This opens the log before a job can delete it.
		})
	}
}

func (l *Listener) readStderr(line []byte) {
	if isHeadline(line) {
		l.stderr.lastHeadline = append(l.stderr.lastHeadline[:0], line...)
	}
	if event := parseStderr(line); event != nil {
		l.post(func() {
			l.observer.readLogs()
			l.launch.Emit(event)
		})
	}
}
