package proc

import "os"

// ExitWatch tells of the exit of a process that is not our child. A nil one never does.
type ExitWatch struct {
	pidfd  *os.File
	exited chan struct{}
}

// WatchExit returns nil if the process has gone, or the kernel is older than Linux 5.3.
func (i Info) WatchExit() *ExitWatch {
	pidfd, err := openPidfd(i.PID)
	if err != nil {
		return nil
	}
	w := &ExitWatch{pidfd, make(chan struct{})}
	go func() {
		defer close(w.exited)
		if conn, err := pidfd.SyscallConn(); err == nil {
			_ = conn.Read(func(uintptr) bool { return !i.Alive() }) // The descriptor turns readable at the exit.
		}
	}()
	return w
}

// Exited is closed when the process has exited.
func (w *ExitWatch) Exited() <-chan struct{} {
	if w == nil {
		return nil
	}
	return w.exited
}

// Close ends the watch.
func (w *ExitWatch) Close() {
	if w != nil {
		_ = w.pidfd.Close()
		<-w.exited
	}
}
