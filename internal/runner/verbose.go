package runner

import (
	"bytes"
	"io"
)

// verboseFilter drops the verbose lines of the mirrored diagnostic log, and
// passes every other byte on unchanged.
type verboseFilter struct {
	next io.Writer
	// held is the start of a line that is still too short to judge.
	held     []byte
	midLine  bool
	dropping bool
}

const (
	verboseListener = "[RUNNER " + stamp + " VERB "
	verboseWorker   = "[WORKER " + stamp + " VERB "
)

func (f *verboseFilter) Write(chunk []byte) (int, error) {
	data := chunk
	if len(f.held) > 0 {
		f.held = append(f.held, chunk...)
		data, f.held = f.held, f.held[:0]
	}
	kept := 0 // data[kept:at] is yet to be passed on.
	for at := 0; at < len(data); {
		if !f.midLine && data[at] == '[' {
			rest := data[at:]
			matched := max(matchShape(rest, verboseListener), matchShape(rest, verboseWorker))
			if f.dropping = matched == len(verboseListener); f.dropping {
				f.pass(data[kept:at])
			} else if matched == len(rest) {
				f.pass(data[kept:at])
				f.held = append(f.held, rest...)
				return len(chunk), nil
			}
		}
		end := bytes.IndexByte(data[at:], '\n')
		if f.midLine = end < 0; f.midLine {
			at = len(data)
		} else {
			at += end + 1
		}
		if f.dropping {
			kept, f.dropping = at, f.midLine
		}
	}
	f.pass(data[kept:])
	return len(chunk), nil
}

func (f *verboseFilter) flush() {
	f.pass(f.held)
	f.held = nil
}

func (f *verboseFilter) pass(data []byte) {
	if len(data) > 0 {
		_, _ = f.next.Write(data)
	}
}
