package proc

import (
	"runtime"
	"sync"
)

// spareThreads is more than the supervisor has blocked in system calls at once:
// waits for children, writes to its outputs and work on disk.
const spareThreads = 12

// ReserveThreads makes the threads that this process may need later. The Go runtime
// aborts when it cannot make one, as happens once a job has forked up to the
// container's process limit. It never ends an idle thread, so these stay at hand.
func ReserveThreads() {
	count := spareThreads + runtime.GOMAXPROCS(0)
	var allLocked sync.WaitGroup
	allLocked.Add(count)
	for range count {
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			allLocked.Done()
			allLocked.Wait()
		}()
	}
	allLocked.Wait()
}
