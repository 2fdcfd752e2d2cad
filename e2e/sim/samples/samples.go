// Package samples holds files, logs and transcripts recorded from the real
// GitHub Actions runner. README.md lists them.
//
// The samples are compiled in, so a wrong name is a mistake in the calling test
// and causes a panic.
package samples

import (
	"embed"
	"fmt"
	"strconv"
	"strings"
	"time"
)

//go:embed data
var data embed.FS

// File returns the bytes of a sample, such as "configured.runner".
func File(name string) []byte {
	content, err := data.ReadFile("data/" + name)
	if err != nil {
		panic(err)
	}
	return content
}

// Form is one of the two ways in which a runner's files are written.
type Form string

// The forms of a runner's files.
const (
	Configured Form = "configured" // camelCase, with a BOM
	JIT        Form = "jit"        // PascalCase, every value a string
)

// Identity returns the three files of a registered runner, by their names in
// its home. The key's values are placeholders.
func Identity(form Form) map[string][]byte {
	files := map[string][]byte{}
	for _, name := range []string{".runner", ".credentials", ".credentials_rsaparams"} {
		files[name] = File(string(form) + name)
	}
	return files
}

// Stream says where a line of a transcript appeared.
type Stream string

// The streams of a transcript.
const (
	Stdout Stream = "out"
	Stderr Stream = "err"
	Event  Stream = "###" // not output: something done from outside, or the exit
)

// Line is one line of a transcript.
type Line struct {
	At     time.Duration // since the start of the process
	Stream Stream
	Text   string
}

// Transcript is one recorded run of Runner.Listener.
type Transcript []Line

// ReadTranscript parses a sample such as "one-job.txt".
func ReadTranscript(name string) Transcript {
	var transcript Transcript
	for row := range strings.Lines(string(File(name))) {
		seconds, rest, _ := strings.Cut(strings.TrimLeft(strings.TrimSuffix(row, "\n"), " "), " ")
		stream, text, _ := strings.Cut(rest, " ")
		at, err := time.ParseDuration(seconds + "s")
		if err != nil {
			panic(fmt.Errorf("%s is not a transcript: %w", name, err))
		}
		transcript = append(transcript, Line{At: at, Stream: Stream(stream), Text: text})
	}
	return transcript
}

// Lines returns the text of the lines on one stream.
func (t Transcript) Lines(stream Stream) []string {
	var lines []string
	for _, line := range t {
		if line.Stream == stream {
			lines = append(lines, line.Text)
		}
	}
	return lines
}

// ExitCode returns the listener's exit code, if it exited while being recorded.
func (t Transcript) ExitCode() (code int, exited bool) {
	for _, event := range t.Lines(Event) {
		if text, ok := strings.CutPrefix(event, "exit "); ok {
			code, err := strconv.Atoi(text)
			return code, err == nil
		}
	}
	return 0, false
}
