package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// Command describes a child process.
type Command struct {
	Path string
	Args []string
	Dir  string
	// Env is the whole environment. Nothing is inherited, even when it is empty.
	Env Environ
	// User is who the child runs as. Nil is the current user.
	User *User
	// Stdout and Stderr are each written from a goroutine of their own. Nil discards.
	Stdout, Stderr io.Writer
	// Session gives the child a session, by which its descendants can be found.
	// Every child has its own process group, so that Ctrl-C reaches only us.
	Session bool
	// Service means that the child and what it starts are the supervisor's own, and survive the sweeps after jobs.
	Service bool
}

// Process is a started [Command].
type Process struct {
	cmd   *exec.Cmd
	pipes []*pipe
}

// Exit is how a process ended.
type Exit struct {
	// Code is -1 when a signal ended the process.
	Code   int
	Signal syscall.Signal
}

// Success reports whether the process exited with 0.
func (e Exit) Success() bool { return e == Exit{} }

func (e Exit) String() string {
	if e.Signal != 0 {
		return "was killed by " + unix.SignalName(e.Signal)
	}
	return fmt.Sprintf("exited with code %d", e.Code)
}

// Start starts the command. The caller must call Wait, and Close when the
// output of the process and of its descendants no longer matters.
func Start(c Command) (*Process, error) {
	if c.Service {
		c.Env = c.Env.With(ownerVariable, strconv.Itoa(os.Getpid()))
	}
	cmd := &exec.Cmd{
		Path:        c.Path,
		Args:        append([]string{c.Path}, c.Args...),
		Dir:         c.Dir,
		Env:         append([]string{}, c.Env...),
		SysProcAttr: &syscall.SysProcAttr{Setsid: c.Session, Setpgid: !c.Session, Credential: c.User.Credential()},
	}
	p := &Process{cmd: cmd}
	err := errors.Join(p.connect(&cmd.Stdout, c.Stdout), p.connect(&cmd.Stderr, c.Stderr))
	if err == nil {
		err = cmd.Start()
	}
	for _, pipe := range p.pipes {
		_ = pipe.writeEnd.Close() // The child has its own copy.
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// PID returns the id of the process.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal signals the process alone. After its exit that does nothing.
func (p *Process) Signal(sig syscall.Signal) { _ = p.cmd.Process.Signal(sig) }

// Wait returns once the process has exited and all that it wrote has been
// delivered. It does not wait for descendants that still hold its output.
// When ctx ends first, the process group is killed.
func (p *Process) Wait(ctx context.Context) Exit {
	stop := context.AfterFunc(ctx, func() { _ = syscall.Kill(-p.PID(), syscall.SIGKILL) })
	_ = p.cmd.Wait() // ProcessState says the same more precisely.
	stop()
	for _, pipe := range p.pipes {
		pipe.flush()
	}
	exit := Exit{Code: p.cmd.ProcessState.ExitCode()}
	if p.cmd.ProcessState != nil {
		if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
			exit.Signal = status.Signal()
		}
	}
	return exit
}

// Close stops delivering output.
func (p *Process) Close() {
	for _, pipe := range p.pipes {
		_ = pipe.readEnd.Close()
		<-pipe.done
	}
}

// Run runs the command to its end, or until ctx ends. The error is one of
// starting it.
func Run(ctx context.Context, c Command) (Exit, error) {
	p, err := Start(c)
	if err != nil {
		return Exit{}, err
	}
	defer p.Close()
	return p.Wait(ctx), nil
}
