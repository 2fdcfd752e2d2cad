package output

import "bytes"

// MaxLine is how much of a line [Lines] keeps.
const MaxLine = 2048

// Lines is a writer that splits a stream into lines in bounded memory.
type Lines struct {
	// Each gets the first [MaxLine] bytes of every line, without its line end.
	// The slice is valid only during the call.
	Each func(line []byte)

	partial []byte
}

func (l *Lines) Write(chunk []byte) (int, error) {
	for rest := chunk; len(rest) > 0; {
		end := bytes.IndexByte(rest, '\n')
		if end < 0 {
			l.keep(rest)
			break
		}
		if len(l.partial) == 0 {
			l.emit(rest[:min(end, MaxLine)])
		} else {
			l.keep(rest[:end])
			l.Flush()
		}
		rest = rest[end+1:]
	}
	return len(chunk), nil
}

// Flush passes on a last line that has no line end.
func (l *Lines) Flush() {
	if len(l.partial) > 0 {
		l.emit(l.partial)
		l.partial = l.partial[:0]
	}
}

func (l *Lines) keep(piece []byte) {
	l.partial = append(l.partial, piece[:min(len(piece), MaxLine-len(l.partial))]...)
}

func (l *Lines) emit(line []byte) {
	if n := len(line); n > 0 && line[n-1] == '\r' {
		line = line[:n-1]
	}
	l.Each(line)
}
