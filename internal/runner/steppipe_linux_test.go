package runner

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/runner-init/runner-init/internal/proc"
)

// playWorker starts a step whose stderr this process reads. The step writes, as it is, each line that it is sent.
func playWorker(t *testing.T) (pipe *stepPipe, send io.WriteCloser, stderr *bufio.Reader) {
	t.Helper()
	step := exec.Command("sh", "-c", `while read -r text; do printf %s "$text" >&2; done`)
	send, _ = step.StdinPipe()
	output, _ := step.StderrPipe()
	if err := step.Start(); err != nil {
		t.Fatal(err)
	}
	worker, _ := proc.Inspect(os.Getpid())
	if pipe = openStepPipe(worker, nil); pipe == nil {
		t.Fatal("the step's pipe was not found")
	}
	t.Cleanup(func() {
		_ = send.Close()
		_ = step.Wait()
	})
	return pipe, send, bufio.NewReader(output)
}

func TestAnnotationWaitsForAPauseInTheStepsOutput(t *testing.T) {
	pipe, send, stderr := playWorker(t)
	defer pipe.close()
	now := time.Now()
	quietAfter := func(d time.Duration) bool {
		now = now.Add(d)
		return pipe.isQuiet(now)
	}
	_, _ = io.WriteString(send, "half a line\n")
	_, _ = stderr.Peek(1)
	pipe.TryWrite([]byte("unread"))
	if quietAfter(0) || quietAfter(quietTime) || quietAfter(quietTime) {
		t.Error("it is quiet, though the worker has yet to read the step's output")
	}
	if !quietAfter(quietLimit) {
		t.Error("an annotation waits for ever")
	}

	_, _ = stderr.Discard(len("half a lineunread"))
	quietAfter(0)
	for range 2 { // The first write is counted by the time that the second can be read.
		_, _ = io.WriteString(send, "x\n")
		_, _ = stderr.ReadByte()
	}
	if quietAfter(quietTime) {
		t.Error("it is quiet, though the step is writing")
	}
	for !quietAfter(quietTime) {
		if now.Sub(pipe.waitingSince) >= quietLimit-quietTime {
			t.Fatal("it is not quiet, though the step has paused")
		}
	}
}

func TestFullPipeBlocksNothingAndGetsNoHalfAnnotation(t *testing.T) {
	pipe, send, stderr := playWorker(t)
	annotation := Annotation{Error, "title", "text"}
	written := 0
	for len(pipe.write([]Annotation{annotation})) == 0 {
		written++
	}
	_ = send.Close()
	<-pipe.exit.Exited()
	pipe.close()
	if all, _ := io.ReadAll(stderr); len(all) != written*len(annotation.command()) {
		t.Errorf("the pipe had %d bytes, want %d whole annotations", len(all), written)
	}
}
