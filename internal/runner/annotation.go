package runner

import (
	"strings"

	"github.com/runner-init/runner-init/internal/tidy"
)

// Annotation is a message for a job's author. GitHub shows it in the step's log and on the run's page.
type Annotation struct {
	Level       Level
	Title, Text string
}

// Level is how an annotation is shown. Neither changes the step's result.
type Level string

// The levels of an annotation.
const (
	Warning Level = "warning"
	Error   Level = "error"
)

// Escaping can triple these sizes, and a pipe takes up to 4096 bytes in one piece.
const maxAnnotationTitle, maxAnnotationText = 100, 1200

var (
	// The runner acts on "##[" anywhere in a line that it does not take as a command of the newer form.
	textEscapes  = strings.NewReplacer("%", "%25", "##[", "## [")
	titleEscapes = strings.NewReplacer("%", "%25", "##[", "## [", ":", "%3A", ",", "%2C")
)

// command returns the workflow command. It counts only at the start of a line, so a line feed comes first.
func (a Annotation) command() []byte {
	title, text := tidy.Line(a.Title, maxAnnotationTitle), tidy.Line(a.Text, maxAnnotationText)
	return []byte("\n::" + string(a.Level) + " title=" + titleEscapes.Replace(title) + "::" + textEscapes.Replace(text) + "\n")
}
