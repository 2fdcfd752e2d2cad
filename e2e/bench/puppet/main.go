//go:build linux

// Puppet stands in for Runner.Listener and Runner.Worker where microseconds
// count. It does only what it is told, and reports when it did.
package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/bench/cue"
)

func main() {
	started := time.Now()
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)

	conn, err := net.Dial("unix", os.Getenv(cue.SocketVariable))
	check(err)
	report := func(r cue.Report) { check(json.NewEncoder(conn).Encode(r)) }
	exit := func(code int) {
		report(cue.Report{At: time.Now()})
		os.Exit(code)
	}
	report(cue.Report{At: started, Args: os.Args[1:]})
	var linger atomic.Int64
	go func() {
		<-terminated
		time.Sleep(time.Duration(linger.Load()))
		exit(128 + int(syscall.SIGTERM))
	}()

	for orders := json.NewDecoder(conn); ; {
		var order cue.Order
		check(orders.Decode(&order))
		linger.Add(int64(order.Linger))
		done := perform(order)
		if order.Exit != nil {
			exit(*order.Exit)
		}
		report(done)
	}
}

func perform(order cue.Order) (report cue.Report) {
	for _, name := range order.Remove {
		check(os.RemoveAll(name))
	}
	for range order.Zombies {
		pid, errno := forkZombie()
		if errno != 0 {
			check(errno)
		}
		report.Zombies = append(report.Zombies, int(pid))
	}
	report.At = time.Now()
	write(os.Stdout, order.Stdout, 1+order.Repeat)
	write(os.Stderr, order.Stderr, 1)
	if order.Worker {
		check(exec.Command(filepath.Join(filepath.Dir(os.Args[0]), "Runner.Worker"), "spawnclient").Run())
	}
	return report
}

func write(to *os.File, text string, times int) {
	for ; text != "" && times > 0; times-- {
		_, err := to.WriteString(text)
		check(err)
	}
}

// forkZombie must not grow its stack: the child has none of the runtime's threads.
//
//go:nosplit
func forkZombie() (pid uintptr, errno syscall.Errno) {
	if pid, _, errno = syscall.RawSyscall(syscall.SYS_CLONE, uintptr(syscall.SIGCHLD), 0, 0); pid == 0 {
		_, _, errno = syscall.RawSyscall(syscall.SYS_EXIT, 0, 0, 0)
	}
	return pid, errno
}

func check(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "puppet:", err)
		os.Exit(1)
	}
}
