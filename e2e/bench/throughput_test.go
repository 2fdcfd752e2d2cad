//go:build linux

package bench_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runner-init/runner-init/e2e/bench/cue"
	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// logLine is a line of the mirrored diagnostic log, which the supervisor must read furthest into.
const logLine = "[WORKER " + stamp + " INFO ProcessInvokerWrapper] Finished process 4242 with exit code 0, in 0.1 s.\n"

// flood passes so many megabytes through a program. It measures from the
// listener's first write to our read of the last byte.
func (s *stage) flood(p program, megabytes int) (time.Duration, memory) {
	s.b.Helper()
	stdout, toPipe := pipe(s.b)
	process, listener := s.startListening(p, toPipe)
	defer stop(process)
	chunk := strings.Repeat(logLine, 64<<10/len(logLine))
	chunks := megabytes*1e6/len(chunk) + 1

	listener.order(cue.Order{Stdout: chunk, Repeat: chunks - 1})
	_, err := io.ReadFull(stdout, make([]byte, len(listeningLine)))
	for buffer := make([]byte, len(chunk)); err == nil && chunks > 0; chunks-- {
		_, err = io.ReadFull(stdout, buffer)
	}
	ended := time.Now()
	must(s.b, err)
	return ended.Sub(listener.report().At), memoryOf(s.b, process)
}

func listenerOutput(b *testing.B) []row {
	b.Helper()
	const megabytes = 200
	s, programs := newStage(b, sim.Options{}), lineUp(tini)
	var peaks []float64
	took := interleave(9, programs, func(p program) time.Duration {
		took, used := s.flood(p, megabytes)
		if p == runnerInit {
			peaks = append(peaks, used.peak)
		}
		return took
	})
	slices.Sort(peaks)
	peak := peaks[len(peaks)/2]
	_, tenfold := s.flood(runnerInit, 10*megabytes)
	return []row{
		{
			"Output", megabytes * 1000 / took[runnerInit].median(), "MB/s",
			target{atLeast: 100},
			fmt.Sprintf("%d MB: %s", megabytes, compare(programs, took)),
		},
		{
			"Growth at ten times the output", tenfold.peak - peak, "MiB",
			target{atMost: flat},
			fmt.Sprintf("peak resident %.2f MiB for %d MB, %.2f for %d MB", peak, megabytes, tenfold.peak, 10*megabytes),
		},
	}
}

// reaping measures from the exit of the zombies' parent until the last is gone.
// dumb-init is left out, as it adopts orphans only as PID 1.
func reaping(b *testing.B) []row {
	b.Helper()
	const orphans = 10_000
	s, programs := newStage(b, sim.Options{}), lineUp(tini, catatonit)
	needTini(b, programs)
	took := interleave(15, programs, func(p program) time.Duration {
		process, listener := s.startListening(p)
		defer stop(process)
		worker := s.startJob(listener)
		zombies := worker.do(cue.Order{Zombies: orphans}).Zombies
		orphaned := worker.do(cue.Order{Exit: new(0)}).At
		var reaped time.Time
		// The youngest is reaped last, so the others are only checked.
		for i, pid := range slices.Backward(zombies) {
			if waited := awaitReaping(b, pid); waited || i == orphans-1 {
				reaped = time.Now()
			}
		}
		listener.report()
		listener.do(cue.Order{Stdout: completedLine})
		return reaped.Sub(orphaned)
	})
	ratio := took[runnerInit].median() / took[tini].median()
	return []row{{fmt.Sprintf("Reaping %d orphans, against tini", orphans), ratio, "times", target{}, compare(programs, took)}}
}

// awaitReaping is woken by the kernel, which since Linux 6.9 hangs up a pidfd
// when its process is reaped. On an older one it is up to 5 ms late.
func awaitReaping(b *testing.B, pid int) (waited bool) {
	b.Helper()
	fd, err := unix.PidfdOpen(pid, 0)
	if errors.Is(err, unix.ESRCH) {
		return false
	}
	must(b, err)
	defer func() { _ = unix.Close(fd) }()
	for deadline := time.Now().Add(harness.Patience); unix.PidfdSendSignal(fd, 0, nil, 0) == nil; {
		if time.Now().After(deadline) {
			b.Fatalf("process %d is never reaped", pid)
		}
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd)}}, 5) // The loop's condition tells why it returned.
	}
	return true
}
