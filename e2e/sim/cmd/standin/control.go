//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// attach announces the process to the simulator and follows its orders from then on.
func (p *process) attach(command wire.Command, started time.Time) {
	if p.controlURL == "" {
		abandon(errors.New("cannot find the simulator: set " + wire.ControlVariable))
	}
	caught := make(chan os.Signal, 8)
	signal.Notify(caught, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // .NET survives a closed stdout

	dir, _ := os.Getwd() // empty if it was deleted
	hello := wire.Hello{
		Command: command, Args: os.Args[1:], Env: environment(), Home: p.home, Dir: dir, Version: p.version,
		PID: os.Getpid(), UID: os.Getuid(), GID: os.Getgid(), Started: started,
	}
	welcomed := make(chan struct{})
	go p.follow(hello, welcomed)
	<-welcomed

	p.signals = make(chan os.Signal, 8)
	go func() {
		for sig := range caught {
			tell(p, wire.SignalPath, sig)
			if !p.Behaviour.IgnoreSignals {
				p.signals <- sig
			}
		}
	}()
}

// follow ends the process when the simulator goes, so that no test leaves one running.
func (p *process) follow(hello wire.Hello, welcomed chan<- struct{}) {
	response, err := client.Post(p.controlURL+wire.AttachPath, "application/json", bytes.NewReader(wire.Encode(hello)))
	if err != nil {
		abandon(err)
	}
	stream := json.NewDecoder(response.Body)
	err = stream.Decode(&p.Welcome)
	close(welcomed)
	for err == nil {
		var act wire.Act
		if err = stream.Decode(&act); err == nil {
			act.Stall = false // this goroutine must go on watching
			p.perform(act)
		}
	}
	abandon(errors.Join(fmt.Errorf("the simulator has gone: %w", err), response.Body.Close()))
}

func (p *process) perform(act wire.Act) {
	time.Sleep(act.Delay)
	if err := wire.WriteFiles(p.home, act.Files, 0o644); err != nil {
		abandon(err)
	}
	if act.Diag != "" {
		p.log(info, "Runner", act.Diag)
	}
	for range max(act.Repeat, min(len(act.Stdout), 1)) {
		_, _ = os.Stdout.Write(act.Stdout)
	}
	for _, line := range act.Stderr {
		p.printError(line)
	}
	if act.Raise != 0 {
		raise(act.Raise)
	}
	if act.Stall {
		select {}
	}
	if act.Exit {
		os.Exit(act.Code)
	}
}

func raise(sig syscall.Signal) {
	if sig != syscall.SIGABRT {
		_ = syscall.Kill(os.Getpid(), sig)
		if sig == syscall.SIGKILL {
			select {}
		}
		return
	}
	// Go dies of SIGABRT only by crashing. Its traceback and core are not wanted.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	_ = os.Stderr.Close()
	debug.SetTraceback("crash")
	panic(sig)
}

// dieOfSignal ends a process that has nothing to clean up.
func (p *process) dieOfSignal() { exitFor(<-p.signals, exitTerminated) }

func exitFor(sig os.Signal, onInterrupt int) {
	if sig == syscall.SIGTERM {
		os.Exit(exitSIGTERM)
	}
	os.Exit(onInterrupt)
}

// tell sends a report to the control port and waits for it to be taken.
func tell[T any](p *process, path string, report T) {
	got := p.send(context.Background(), request{method: http.MethodPost, url: p.controlURL + path, body: wire.Encode(report)})
	if got.err != nil {
		abandon(got.err)
	}
}
