package proc

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// lingerTime is ample for a waiting exec.Cmd to collect its own child.
const lingerTime = time.Second

// This keeps the main goroutine on the main thread, which [RunAsInit] needs.
func init() { runtime.LockOSThread() }

// RunAsInit calls program while orphans are being reaped, and exits with its result.
//
// A plain wait4(-1) would steal exit statuses from every exec.Cmd in the
// process. But the kernel hands orphans to the main thread, and WNOTHREAD waits
// for the children of the calling thread alone. So a reaper that keeps the main
// thread to itself sees every orphan and nothing else.
func RunAsInit(program func(*Init) int) {
	init := new(Init)
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // If refused, orphans go to the real init.
	childChanged := make(chan os.Signal, 1)
	signal.Notify(childChanged, unix.SIGCHLD)
	go func() { os.Exit(program(init)) }()
	if unix.Gettid() != unix.Getpid() {
		init.reapLingering(childChanged)
	}
	for {
		_, err := unix.Wait4(-1, nil, unix.WNOTHREAD|unix.WALL, nil)
		switch {
		case err == nil:
			init.reaped.Add(1)
		case !errors.Is(err, unix.EINTR):
			<-childChanged // There is no orphan to wait for yet.
		}
	}
}

// reapLingering serves a caller that is not the main goroutine. It reaps the
// zombies that nobody else has collected in good time.
func (i *Init) reapLingering(childChanged <-chan os.Signal) {
	for range childChanged {
		rows := table()
		time.Sleep(lingerTime)
		for _, p := range rows {
			if p.PPID != os.Getpid() || !p.zombie() {
				continue
			}
			if pid, _ := unix.Wait4(p.PID, nil, unix.WNOHANG|unix.WALL, nil); pid == p.PID {
				i.reaped.Add(1)
			}
		}
	}
}

func hasChildren() bool {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil)
	return !errors.Is(err, unix.ECHILD)
}
