//go:build linux

package main

import (
	"bytes"
	"regexp"
	"strings"
	"sync"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// The real worker's limits on a step's annotations.
const (
	annotationsPerLevel = 10
	longestAnnotation   = 4096
)

var (
	annotationCommand = regexp.MustCompile(`^\s*::(error|warning|notice)(?: (.*?))?::(.*)$`)
	unescapeText      = strings.NewReplacer("%0D", "\r", "%0A", "\n", "%25", "%")
	unescapeProperty  = strings.NewReplacer("%0D", "\r", "%0A", "\n", "%3A", ":", "%2C", ",", "%25", "%")
)

// console takes the lines of a step's two pipes.
type console struct {
	*worker
	lock        sync.Mutex
	text        strings.Builder
	annotations []wire.Annotation
}

// pipeReader cuts one pipe into lines.
type pipeReader struct {
	console    *console
	unfinished []byte
}

func (r *pipeReader) Write(chunk []byte) (int, error) {
	r.unfinished = append(r.unfinished, chunk...)
	if end := bytes.LastIndexByte(chunk, '\n'); end >= 0 {
		end += len(r.unfinished) - len(chunk) + 1
		for line := range strings.Lines(string(r.unfinished[:end])) {
			r.console.take(line)
		}
		r.unfinished = r.unfinished[end:]
	}
	return len(chunk), nil
}

// flush takes a last line that has no end.
func (r *pipeReader) flush() {
	if len(r.unfinished) > 0 {
		r.console.take(string(r.unfinished))
	}
}

func (c *console) take(line string) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.text.WriteString(line)
	line = strings.TrimRight(line, "\r\n")
	command := annotationCommand.FindStringSubmatch(line)
	if command == nil {
		c.show(line)
		return
	}
	annotation := wire.Annotation{Level: strings.Replace(command[1], "error", "failure", 1), Message: unescapeText.Replace(command[3])}
	for property := range strings.SplitSeq(strings.TrimSpace(command[2]), ",") {
		if title, ok := strings.CutPrefix(property, "title="); ok {
			annotation.Title = unescapeProperty.Replace(title)
		}
	}
	c.annotate(annotation)
}

func (c *console) annotate(a wire.Annotation) {
	a.Message = a.Message[:min(len(a.Message), longestAnnotation)]
	c.show("##[" + strings.Replace(a.Level, "failure", "error", 1) + "]" + a.Message)
	alike := 0
	for _, earlier := range c.annotations {
		if earlier.Level == a.Level {
			alike++
		}
	}
	if alike < annotationsPerLevel {
		c.annotations = append(c.annotations, a)
	}
}

// show puts a line in the job's log on GitHub, and with the trace on, in _diag too.
func (c *console) show(line string) {
	c.log(verbose, "JobServerQueue", "Enqueue web console line queue: "+line)
}
