//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

const conflictTries = 8

// run is the listener's main command.
func (p *process) run(in inputs) int {
	l := &listener{process: p, once: in.flag("once")}
	connected, taken := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(taken)
		select {
		case sig := <-p.signals:
			l.announce(sig)
			exitFor(sig, exitSuccess)
		case <-connected:
		}
	}()

	p.perform(p.Behaviour.Before)
	if code, ok := l.load(in); !ok {
		return code
	}
	if code, ok := l.connect(); !ok {
		return code
	}
	p.print("Current runner version: '" + p.version + "'")
	p.print(timestamp() + ": Listening for Jobs")
	p.perform(p.Behaviour.Midway)
	close(connected)
	<-taken
	return l.listen()
}

func (l *listener) announce(sig os.Signal) {
	if sig == syscall.SIGINT {
		l.print("Exiting...")
	}
}

func (l *listener) load(in inputs) (code int, ok bool) {
	if config := in.values["jitconfig"]; config != "" {
		if problem := l.unpack(config); problem != "" {
			return l.fail(exitTerminated, problem), false
		}
	}
	var err error
	if l.settings, err = readJSON[settings](l.path(wire.RunnerFile)); err != nil {
		return l.fail(exitTerminated, "An error occurred: Not configured. Run config.(sh/cmd) to configure the runner."), false
	}
	credentials, err := readJSON[struct{ Data struct{ ClientID string } }](l.path(wire.CredentialsFile))
	if err != nil {
		return l.fail(exitRetryable, fmt.Sprintf("An error occurred: Could not find file '%s'.", l.path(wire.CredentialsFile))), false
	}
	if !l.exists(wire.KeyFile) {
		return l.fail(exitRetryable, fmt.Sprintf("An error occurred: RSA key file %s was not found", l.path(wire.KeyFile))), false
	}
	if err := os.MkdirAll(l.workFolder(l.settings), 0o755); err != nil {
		return l.fail(exitTerminated, "Fail to create and validate runner's work directory '"+l.workFolder(l.settings)+"'."), false
	}
	l.clientID = credentials.Data.ClientID
	return 0, true
}

// connect opens a session, or returns the code to exit with.
func (l *listener) connect() (code int, ok bool) {
	for try, conflicts := 1, 0; ; try++ {
		printDecorated(wire.Connected)
		got, err := l.sessionRequest(http.MethodPost, l.Timing.PollTimeout)
		problem := "Failed to create broker session: Error: " + http.StatusText(got.status)
		switch {
		case err != nil:
			problem = networkMessage(err)
		case got.ok():
			if try > 1 {
				l.print(timestamp() + ": Runner reconnected.")
			}
			return 0, true
		case got.refusal() == wire.RunnerNotFound:
			return l.fail(exitTerminated, wire.RegistrationDeleted), false
		case got.status == http.StatusForbidden:
			return l.fail(exitTerminated, "Failed to create session. Error: Forbidden"), false
		case got.status == http.StatusConflict:
			problem = "Error: Conflict"
			l.printError("A session for this runner already exists.")
			if conflicts++; conflicts == conflictTries {
				l.printError("Stop retry on SessionConflictException after retried for 240 seconds.")
				return l.fail(exitSessionConflict, "Failed to create session. "+problem), false
			}
		}
		l.log(failure, "BrokerMessageListener", "Catch exception during create session.")
		if try == 1 {
			l.printConnectError(problem)
		}
		time.Sleep(l.Timing.RetryDelay)
		l.log(info, "BrokerMessageListener", "Attempt to create session.")
	}
}

func (l *listener) printConnectError(problem string) {
	l.printError(timestamp() + ": Runner connect error: " + problem + ". Retrying until reconnected.")
}

func (l *listener) sessionRequest(method string, timeout time.Duration) (reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return l.send(ctx, method, l.ServiceURL+wire.SessionPath, "", wire.Encode(l.state()))
}

// disconnect closes the session and returns code. Like the real one, it waits long on a service that hangs.
func (l *listener) disconnect(code int) int {
	_, _ = l.sessionRequest(http.MethodDelete, 30*time.Second)
	return code
}
