package output

import (
	"io"
	"sync"
)

// Share returns two writers to one destination: one for the output of children,
// and one for the log. The log always starts on a line of its own, so that a
// child's unfinished line cannot spoil a JSON record.
func Share(destination io.Writer) (children, log io.Writer) {
	var mu sync.Mutex
	midLine := false
	children = writerFunc(func(p []byte) (int, error) {
		mu.Lock()
		defer mu.Unlock()
		if len(p) > 0 {
			midLine = p[len(p)-1] != '\n'
		}
		return destination.Write(p)
	})
	log = writerFunc(func(p []byte) (int, error) {
		mu.Lock()
		defer mu.Unlock()
		if midLine {
			midLine = false
			_, _ = io.WriteString(destination, "\n") // The next write reports a failure.
		}
		return destination.Write(p)
	})
	return children, log
}

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(p []byte) (int, error) { return w(p) }
