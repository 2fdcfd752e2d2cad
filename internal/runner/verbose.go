package runner

import (
	"bytes"
	"io"
)

// verboseFilter drops the verbose lines of the mirrored diagnostic log, and
// passes every other byte on unchanged.
type verboseFilter struct {
	next io.Writer
	// head is the start of a line that is still too short to judge, and kept is what goes on.
	head, kept []byte
	// inLine is set from the judging of a line to its end.
	inLine, dropping bool
	// textIsDue means that a verbose prefix has been dropped, and its text has yet to come.
	textIsDue bool
}

const (
	listenerPrefix = "[RUNNER " + stamp + " "
	workerPrefix   = "[WORKER " + stamp + " "
	// maxHead holds two prefixes.
	maxHead = 160
)

func (f *verboseFilter) Write(chunk []byte) (int, error) {
	for piece := range bytes.Lines(chunk) {
		ends := piece[len(piece)-1] == '\n'
		switch {
		case !f.inLine:
			if f.head = append(f.head, piece...); ends || f.head[0] != '[' || len(f.head) >= maxHead {
				f.judge()
			}
		case !f.dropping:
			f.kept = append(f.kept, piece...)
		}
		f.inLine = f.inLine && !ends
	}
	f.pass()
	return len(chunk), nil
}

// judge decides on the line that begins with head. The listener writes a prefix
// and its text apart, so whole lines of the worker's can come between the two.
func (f *verboseFilter) judge() {
	line := f.head
	if _, isListeners := cutShape(line, listenerPrefix); isListeners {
		f.textIsDue = false
		if end := bytes.Index(line, []byte("] ")) + 2; isWorkers(line[end:]) {
			if f.textIsDue = isVerbose(line); !f.textIsDue {
				f.kept = append(f.kept, line[:end]...)
			}
			line = line[end:]
		}
	}
	if f.dropping = isVerbose(line); f.textIsDue && !isWorkers(line) {
		f.dropping, f.textIsDue = true, false
	}
	if !f.dropping {
		f.kept = append(f.kept, line...)
	}
	f.head, f.inLine = f.head[:0], true
}

func isWorkers(line []byte) bool { return matchShape(line, workerPrefix) == len(workerPrefix) }

func isVerbose(line []byte) bool {
	matched := max(matchShape(line, listenerPrefix+"VERB "), matchShape(line, workerPrefix+"VERB "))
	return matched == len(workerPrefix+"VERB ")
}

// flush deals with an unfinished last line.
func (f *verboseFilter) flush() {
	if len(f.head) > 0 {
		f.judge()
		f.pass()
	}
}

func (f *verboseFilter) pass() {
	if len(f.kept) > 0 {
		_, _ = f.next.Write(f.kept)
		f.kept = f.kept[:0]
	}
}
