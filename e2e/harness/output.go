//go:build linux

package harness

import (
	"bytes"
	"sync"
)

// outputLimit is how much of a stream is kept, so that a flood costs the test no memory.
const outputLimit = 8 << 20

// output records a stream while others read it.
type output struct {
	mu   sync.Mutex
	kept bytes.Buffer
}

func (o *output) Write(chunk []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.kept.Write(chunk[:min(len(chunk), outputLimit-o.kept.Len())])
	return len(chunk), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.kept.String()
}

func (o *output) tail() string {
	text := o.String()
	return text[max(0, len(text)-8<<10):]
}
