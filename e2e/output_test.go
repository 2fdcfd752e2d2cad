//go:build linux

package e2e_test

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// mirroring is set by the official image. It copies the listener's _diag log to stdout.
var mirroring = harness.Env{"ACTIONS_RUNNER_PRINT_LOG_TO_STDOUT": "1"}

// mebibyte is output with no line end in it.
var mebibyte = bytes.Repeat([]byte("x"), 1<<20)

func TestOutputPassesThroughUnchanged(t *testing.T) {
	t.Parallel()
	everyByte := make([]byte, 256)
	for i := range everyByte {
		everyByte[i] = byte(i)
	}
	each(t, map[string][]byte{
		"binary":                   bytes.Repeat(everyByte, 1000),
		"line ends":                []byte("a\r\n\n\rb\n\n"),
		"long line":                append(slices.Clone(mebibyte), '\n'),
		"the start of a VERB line": []byte("[RUNNER 2026-01-02"),
	}, func(t *testing.T, output []byte) {
		r, s := startIdle(t, viaJIT.with(mirroring))
		order(r, sim.Act{Stdout: output, Exit: true, Code: 1})
		if exit := s.AwaitExit(harness.ListenerFailed); !strings.Contains(exit.Stdout, string(output)) {
			t.Errorf("stdout ends in %q", exit.Stdout[max(0, len(exit.Stdout)-200):])
		}
	})
}

func TestListenersErrorsStayOnStderr(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaJIT)
	order(r, sim.Act{Stderr: []string{"a complaint"}})
	s.Await("the line", func() bool { return strings.Contains(s.Log(), "\na complaint\n") })
}

func TestVerboseLinesAreKeptOffStdoutUnlessAskedFor(t *testing.T) {
	t.Parallel()
	each(t, map[string]string{"our switch": harness.Unset, "the user's switch": "1"}, func(t *testing.T, trace string) {
		r, s := startIdle(t, viaJIT.with(mirroring).with(harness.Env{"GITHUB_ACTIONS_RUNNER_TRACE": trace}))
		serveJob(r)
		stdout := s.AwaitExit(harness.JobCompleted).Stdout
		for _, source := range []string{"[RUNNER ", "[WORKER "} {
			if harness.LineWith(stdout, source, " INFO ") == "" {
				t.Errorf("stdout has no INFO line of %s", source)
			}
			if line := harness.LineWith(stdout, source, " VERB "); (line != "") != (trace == "1") {
				t.Errorf("the first VERB line of %s is %q", source, line)
			}
		}
	})
}

// floodCheaply has the listener print a line of 100 MiB and serve a job, and fails if the supervisor grows by half of that.
func floodCheaply(t *testing.T, r *harness.Rig, s *harness.Supervisor) {
	t.Helper()
	peak := func() (kibibytes int) {
		_, err := fmt.Sscanf(harness.LineWith(contentOf(fmt.Sprintf("/proc/%d/status", s.PID())), "VmHWM:"), "VmHWM: %d", &kibibytes)
		mustDo(t, err)
		return kibibytes
	}
	before := peak()
	// In parts, since each wait is bounded and a busy machine is slow.
	parts := append(slices.Repeat([]sim.Act{{Stdout: mebibyte, Repeat: 10}}, 10), sim.Act{Stdout: []byte("\n")})
	for i, part := range parts {
		mark := fmt.Sprint("printed-", i)
		order(r, part)
		order(r, sim.Act{Files: files{mark: nil}})
		s.Await(mark, func() bool { return exists(filepath.Join(r.Home, mark)) })
	}
	serveJob(r)
	awaitJobsCompleted(s, 1)
	if grown := (peak() - before) >> 10; grown > 50 {
		t.Errorf("the supervisor grew by %d MiB", grown)
	}
}

func TestHugeLineCostsNoMemory(t *testing.T) {
	t.Parallel()
	stdout, err := os.Create(filepath.Join(t.TempDir(), "stdout")) // a busy test process would be a slow reader
	mustDo(t, err)
	t.Cleanup(func() { _ = stdout.Close() })
	r, s := startIdle(t, viaFiles, harness.Stdout(stdout))
	floodCheaply(t, r, s)
	s.Stop()
	if size, err := stdout.Seek(0, io.SeekEnd); err != nil || size < 100<<20 {
		t.Errorf("%d bytes reached stdout (%v), want all 100 MiB", size, err)
	}
}

// pipe returns a pipe that nobody reads.
func pipe(t *testing.T) (readEnd, writeEnd *os.File) {
	t.Helper()
	readEnd, writeEnd, err := os.Pipe()
	mustDo(t, err)
	t.Cleanup(func() { _, _ = readEnd.Close(), writeEnd.Close() })
	return readEnd, writeEnd
}

func TestStdoutThatNobodyReadsStopsNothing(t *testing.T) {
	t.Parallel()
	readEnd, writeEnd := pipe(t)
	r, s := startIdle(t, viaPAT, harness.Stdout(writeEnd))
	floodCheaply(t, r, s)
	s.WantHTTP("/livez", http.StatusOK)
	if scrape(s)["output_dropped_bytes_total"] == 0 {
		t.Error("no dropped output was counted")
	}

	var caughtUp atomic.Bool
	go func() {
		for lines := bufio.NewReader(readEnd); !caughtUp.Load(); {
			line, err := lines.ReadString('\n')
			caughtUp.Store(err != nil || strings.Contains(line, "read again"))
		}
	}()
	s.Await("output to flow again", func() bool {
		order(r, sim.Act{Stdout: []byte("read again\n")})
		return caughtUp.Load()
	})
	s.Stop()
}

func TestStopWhileBothStreamsAreBlocked(t *testing.T) {
	t.Parallel()
	_, writeEnd := pipe(t)
	r := harness.New(t)
	s := r.Start(withPAT, harness.Stdout(writeEnd), harness.Program("/bin/sh"), harness.Args("-c", `exec "$0" 2>&1`, harness.Binary(t)))
	serveJob(r, sim.Flood(mebibyte, 20), sim.Flood([]byte("\n"), 1))
	s.Signal(syscall.SIGTERM)

	if exit := s.Wait().Names(harness.StopRequested.Reason); exit.Code != 0 {
		t.Errorf("exit %d, want 0", exit.Code)
	}
	r.WantNoRunners()
}

func TestClosedStdoutStopsNothing(t *testing.T) {
	t.Parallel()
	readEnd, writeEnd := pipe(t)
	mustDo(t, readEnd.Close())
	r, s := startIdle(t, viaJIT, harness.Stdout(writeEnd))
	serveJob(r)
	s.AwaitExit(harness.JobCompleted)
}
