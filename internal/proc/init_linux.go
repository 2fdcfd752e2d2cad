package proc

import (
	"errors"
	"os"
	"os/signal"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxThreadSearch is far more than the idle threads of a program that has just started.
	maxThreadSearch = 64
	// lingerTime is ample for a waiting exec.Cmd to collect its own child.
	lingerTime = time.Second
)

// RunAsInit calls program while orphans are being reaped, and exits with its result.
//
// A plain wait4(-1) would steal exit statuses from every exec.Cmd in the
// process. But the kernel hands orphans to the main thread, and WNOTHREAD waits
// for the children of the calling thread alone. So a reaper that keeps the main
// thread to itself sees every orphan and nothing else.
func RunAsInit(program func(*Init) int) {
	init := new(Init)
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // If refused, orphans go to the real init.
	if lockIfMainThread() {
		go func() { os.Exit(program(init)) }()
		init.reapOnMainThread()
	}
	runtime.UnlockOSThread()
	if !init.claimMainThread() {
		go init.reapLingering()
	}
	os.Exit(program(init))
}

// lockIfMainThread leaves the goroutine locked to its thread whatever it reports.
func lockIfMainThread() bool {
	runtime.LockOSThread()
	return unix.Gettid() == unix.Getpid()
}

// claimMainThread occupies one idle thread after another, until the main one
// comes up and starts reaping.
func (i *Init) claimMainThread() bool {
	found, release := make(chan bool), make(chan struct{})
	defer close(release)
	for attempt := range maxThreadSearch {
		go func() {
			if lockIfMainThread() {
				found <- true
				i.reapOnMainThread()
			}
			found <- false
			<-release
			runtime.UnlockOSThread()
		}()
		if <-found {
			return true
		}
		if attempt%8 == 7 {
			time.Sleep(time.Microsecond) // A timer wakes a thread that sits in the network poller.
		}
	}
	return false
}

func childSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, unix.SIGCHLD)
	return signals
}

func (i *Init) reapOnMainThread() {
	childChanged := childSignals()
	for {
		_, err := unix.Wait4(-1, nil, unix.WNOTHREAD|unix.WALL, nil)
		switch {
		case err == nil:
			i.reaped.Add(1)
		case !errors.Is(err, unix.EINTR):
			<-childChanged // There is no orphan to wait for yet.
		}
	}
}

// reapLingering serves a program whose main thread is taken. It reaps the
// zombies that nobody else has collected in good time.
func (i *Init) reapLingering() {
	for range childSignals() {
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
