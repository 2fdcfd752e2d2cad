//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// work runs one job, and returns 0 if it succeeded.
func (p *process) work() int {
	go p.dieOfSignal()
	p.perform(p.Behaviour.Before)
	p.openDiag("Worker")
	p.log(verbose, "Worker", "Entering Initialize")
	p.log(info, "Worker", "Listening for cancel message from the channel.")
	var order workOrder
	err := json.NewDecoder(os.Stdin).Decode(&order)
	if err == nil {
		err = errors.Join(os.MkdirAll(order.Workspace, 0o755), os.Chdir(order.Workspace))
	}
	if err == nil {
		err = errors.Join(p.runSteps(order.Assignment), runHook("ACTIONS_RUNNER_HOOK_JOB_COMPLETED"))
	}
	if err != nil {
		p.log(failure, "StepsRunner", err.Error())
		return 1
	}
	return 0
}

func (p *process) runSteps(job wire.Assignment) error {
	if err := runHook("ACTIONS_RUNNER_HOOK_JOB_STARTED"); err != nil {
		return err
	}
	for _, step := range job.Steps {
		if err := p.runStep(job.ID, step); err != nil {
			return fmt.Errorf("step %s: %w", step.Kind, err)
		}
	}
	return nil
}

// runHook runs a job hook. Of the real runner's three kinds, only shell scripts work here.
func runHook(variable string) error {
	script := os.Getenv(variable)
	if script == "" {
		return nil
	}
	if filepath.Ext(script) != ".sh" {
		return fmt.Errorf("%s is not a valid path to a script", script)
	}
	shell, err := exec.LookPath("bash")
	if err != nil {
		shell = "sh"
	}
	return exec.Command(shell, "-e", script).Run()
}

func (p *process) runStep(job wire.JobID, step wire.Step) error {
	switch step.Kind {
	case wire.HoldStep:
		tell(p, wire.HoldPath, job)
	case wire.SleepStep:
		time.Sleep(step.Duration)
	case wire.FailStep:
		return errors.New("process completed with exit code 1")
	case wire.OrphansStep:
		return self(orphansName, strconv.Itoa(step.Count)).Run()
	case wire.DaemonStep:
		return startDaemon()
	case wire.WriteFileStep:
		return wire.WriteFiles("", map[string][]byte{step.Paths[0]: step.Data}, 0o644)
	case wire.SymlinkStep:
		return errors.Join(os.RemoveAll(step.Paths[1]), os.Symlink(step.Paths[0], step.Paths[1]))
	case wire.SearchStep:
		tell(p, wire.FindingsPath, wire.Findings{Job: job, Env: os.Environ(), Files: search(step.Paths)})
	case wire.ShellStep:
		output, err := exec.Command("sh", "-c", string(step.Data)).CombinedOutput()
		tell(p, wire.OutputPath, wire.Output{Job: job, Text: string(output)})
		return err
	case wire.FloodStep:
		p.perform(wire.Act{Stdout: step.Data, Repeat: step.Count})
	}
	return nil
}

// self starts this program in another role, with a process name that is not the runner's.
func self(name string, args ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{name}, args...)}
}

// startDaemon returns once the daemon is on the simulator's record.
func startDaemon() error {
	daemon := self(daemonName)
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	ready, err := daemon.StdoutPipe()
	if err != nil {
		return err
	}
	if err := daemon.Start(); err != nil {
		return err
	}
	_, err = ready.Read(make([]byte, 1))
	return err
}

// linger is the life of a daemon.
func (p *process) linger() {
	writeLine(os.Stdout, "")
	p.dieOfSignal()
}

// leaveOrphans makes zombies, which pass to the reaper when this process exits.
func leaveOrphans(count string) int {
	n, err := strconv.Atoi(count)
	for ; err == nil && n > 0; n-- {
		if errno := forkAndExit(); errno != 0 {
			err = errno
		}
	}
	if err != nil {
		abandon(err)
	}
	return 0
}

// forkAndExit costs a small part of what an exec would. The child has no other
// threads, so it must not reach the Go scheduler, as a stack check could make it.
//
//go:nosplit
func forkAndExit() syscall.Errno {
	pid, _, errno := syscall.RawSyscall(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0)
	if errno == 0 && pid == 0 {
		_, _, errno = syscall.RawSyscall(syscall.SYS_EXIT_GROUP, 0, 0, 0)
	}
	return errno
}
