package runner

import (
	"slices"
	"time"

	"github.com/runner-init/runner-init/internal/proc"
)

const (
	// quietTime is how long a step must have written nothing before an annotation goes into its pipe.
	quietTime = 20 * time.Millisecond
	// quietLimit is how long an annotation waits for that.
	quietLimit = time.Second
)

// stepPipe is the pipe from which the worker reads the running step's errors.
//
// We hold it from the step's start to its end. The worker ends a step only when
// every writer has closed the pipe, so a step that dies of a shortage can still
// be told why. If we were frozen, the worker would go on after 5 seconds.
type stepPipe struct {
	*proc.BorrowedPipe
	step proc.Info
	user *proc.User
	// exit signals the step's end. It is nil where the kernel cannot do that.
	exit *proc.ExitWatch

	// An annotation has been waiting since waitingSince. The step's processes had made so many writes at countedAt.
	waitingSince, countedAt time.Time
	writes                  uint64
}

// openStepPipe returns nil unless the worker has a step whose output it reads.
func openStepPipe(worker proc.Info, user *proc.User) *stepPipe {
	for _, step := range slices.Backward(worker.Children()) {
		// A step that has redirected its errors may have left the pipe with a child, or kept its output.
		for _, fd := range []int{2, 1} {
			for _, writer := range step.Family() {
				if pipe, err := proc.BorrowPipe(worker, writer, fd, user); err == nil {
					return &stepPipe{BorrowedPipe: pipe, step: step, user: user, exit: step.WatchExit()}
				}
			}
		}
	}
	return nil
}

// isQuiet reports whether it is a good time to write. The runner masks secrets line by
// line, so our line feed must not come in the middle of one of the step's lines. We cannot
// see whether one is half written, but that is least likely when the step has paused.
func (p *stepPipe) isQuiet(now time.Time) bool {
	if p.waitingSince.IsZero() {
		p.waitingSince, p.countedAt, p.writes = now, now, proc.Writes(p.step.Family(), p.user)
	}
	if now.Sub(p.countedAt) < quietTime {
		return false
	}
	before := p.writes
	p.countedAt, p.writes = now, proc.Writes(p.step.Family(), p.user)
	if p.writes == before && p.IsEmpty() || now.Sub(p.waitingSince) >= quietLimit {
		p.waitingSince = time.Time{}
		return true
	}
	return false
}

// write returns the annotations for which the pipe had no room.
func (p *stepPipe) write(annotations []Annotation) (left []Annotation) {
	for len(annotations) > 0 && p.TryWrite(annotations[0].command()) {
		annotations = annotations[1:]
	}
	return annotations
}

func (p *stepPipe) close() {
	p.exit.Close()
	p.Close()
}
