//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim"
)

// lifeVariable tells whose a stand-in process is.
const lifeVariable = "STORM_LIFE"

// killDelay comes on top of the grace period, so that the judge can allow for a stall.
const killDelay = 10 * time.Second

// live runs one supervisor to its end, as a kubelet runs a container.
func (f *fleet) live(ctx context.Context, l *life, home string) (err error) {
	tmp, err := os.MkdirTemp(f.dir, "tmp")
	if err != nil {
		return err
	}
	log, err := os.Create(l.log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, log.Close(), os.RemoveAll(tmp)) }()

	terminationLog, output := filepath.Join(tmp, "termination-log"), &firstWrite{Writer: log, seen: make(chan struct{})}
	credentials, token := f.credentials(l)
	cmd := exec.Command(f.binary)
	cmd.Env = append(f.settings(l), credentials...)
	cmd.Env = append(cmd.Env, "RUNNER_HOME="+home, "TMPDIR="+tmp, "RUNNER_INIT_HOOKS_DIR="+tmp, "RUNNER_INIT_TERMINATION_LOG="+terminationLog)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = tmp, output, output, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	l.started = time.Now()
	if err := cmd.Start(); err != nil {
		return err
	}

	alive, exited := context.WithCancel(context.WithoutCancel(ctx))
	var events sync.WaitGroup
	events.Go(func() { f.weather.strike(alive, l, token) })
	events.Go(func() { probe(alive, l) })
	if l.brokered != nil {
		events.Go(func() { l.brokered.publishStart(l) })
	}
	for _, job := range l.plan.jobs {
		events.Go(func() { f.offer(alive, l, job) })
	}
	events.Go(func() {
		// Until a program has started far enough to catch SIGTERM, it can only die of it.
		select {
		case <-output.seen:
		case <-time.After(registerTimeout):
		case <-alive.Done():
		}
		stop(ctx, alive, l, cmd.Process)
	})
	_ = cmd.Wait() // The outcome is in ProcessState.
	ended := time.Now()
	exited()
	events.Wait()

	message, _ := os.ReadFile(terminationLog) // A missing one is for the judge.
	l.ended, l.code, l.message = ended, cmd.ProcessState.ExitCode(), string(message)
	if l.brokered != nil {
		l.brokered.end(l, f.github)
	}
	text, err := os.ReadFile(l.log)
	l.output = string(text)
	return err
}

// stop deletes the pod when the plan says so, or when the storm is interrupted.
func stop(storm, alive context.Context, l *life, supervisor *os.Process) {
	select {
	case <-alive.Done():
		return
	case <-storm.Done():
	case <-l.stopNow:
	case <-time.After(time.Until(l.started.Add(l.plan.stopAt))):
	}
	if now := time.Now(); supervisor.Signal(syscall.SIGTERM) == nil {
		l.stopped = now
	}
	if sleep(alive, gracePeriod+killDelay) {
		_ = supervisor.Kill() // It fails only if the process has just ended.
	}
}

// offer queues a job for the pod, and takes it back if this life never got it.
func (f *fleet) offer(alive context.Context, l *life, job plannedJob) {
	if !sleep(alive, job.at) {
		return
	}
	id := f.github.Queue(sim.Job{Runner: l.pod, Steps: []sim.Step{sim.Sleep(job.takes)}, CancelTime: job.cancelTakes, Mishap: job.mishap})
	<-alive.Done()
	if f.github.Job(id).Started.IsZero() {
		f.github.Cancel(id)
	}
}

func (f *fleet) settings(l *life) []string {
	return []string{
		lifeVariable + "=" + l.name,
		"RUNNER_NAME=" + l.pod,
		"RUNNER_URL=" + sim.Org.URL(),
		"RUNNER_API_URL=" + f.github.APIURLFor(l.name),
		"https_proxy=" + f.github.ProxyURL(), // It answers for every host, so nothing can reach the real GitHub.
		"RUNNER_ALLOW_RUNASROOT=true",
		"RUNNER_EPHEMERAL=" + strconv.FormatBool(l.kind.isEphemeral()),
		"RUNNER_INIT_HEALTH_ADDR=" + l.healthAddr,
		"RUNNER_INIT_GRACE_PERIOD=" + gracePeriod.String(),
		"RUNNER_INIT_REGISTER_TIMEOUT=" + registerTimeout.String(),
		"RUNNER_INIT_ATTEMPT_TIMEOUT=" + attemptTimeout.String(),
		"RUNNER_INIT_OFFLINE_TIMEOUT=" + l.plan.offline.String(),
		"RUNNER_INIT_MAX_RESTARTS=" + strconv.Itoa(maxRestarts),
	}
}

// credentials gives each pod a token of its own, which can be revoked alone. All share one quota.
func (f *fleet) credentials(l *life) (settings []string, token string) {
	switch l.kind {
	case suppliedJIT:
		config, runner := f.github.NewJITConfig(l.pod)
		l.supplied, l.secret = runner.ID, config
		return []string{"ACTIONS_RUNNER_INPUT_JITCONFIG=" + config}, ""
	case brokered:
		l.secret = l.brokered.token
		return []string{"RUNNER_INIT_FLEET_URL=" + l.brokered.gateway.URL, "RUNNER_INIT_FLEET_TOKEN_FILE=" + l.brokered.tokenFile}, ""
	case registrationToken:
		token = f.github.NewRegistrationToken(sim.Org)
		l.secret = token
		return []string{"RUNNER_TOKEN=" + token}, token
	case ephemeralApp:
		return f.appSettings(l, fmt.Sprint("GITHUB_APP_INSTALLATION_ID=", f.app.InstallationID)), ""
	case recyclingApp:
		return f.appSettings(l, "RUNNER_INIT_MAX_JOBS=0"), ""
	default:
		token = fmt.Sprintf("ghp_%x_", l.pod)
		l.secret = token
		f.github.AddPAT(token, sim.FullAccess)
		return []string{"GITHUB_PAT=" + token}, token
	}
}

func (f *fleet) appSettings(l *life, more string) []string {
	l.secret = strings.Split(f.app.PEM(), "\n")[1]
	return []string{"GITHUB_APP_ID=" + f.app.ClientID, "GITHUB_APP_PRIVATE_KEY=" + f.app.PEM(), more}
}

// firstWrite closes seen when the first output comes.
type firstWrite struct {
	io.Writer
	once sync.Once
	seen chan struct{}
}

func (w *firstWrite) Write(chunk []byte) (int, error) {
	w.once.Do(func() { close(w.seen) })
	return w.Writer.Write(chunk)
}
