package runner

import (
	"bytes"
	"slices"
	"strings"

	"github.com/runner-init/runner-init/internal/tidy"
)

// stamp is the shape of the listener's time stamps, in which 0 stands for any digit.
const stamp = "0000-00-00 00:00:00Z"

// maxJobName bounds a name that anyone who can edit a workflow chooses.
const maxJobName = 256

// matchShape returns how many leading bytes of text have the given shape.
func matchShape(text []byte, shape string) int {
	n := 0
	for n < len(text) && n < len(shape) && (text[n] == shape[n] || shape[n] == '0' && text[n]-'0' <= 9) {
		n++
	}
	return n
}

func cutShape(text []byte, shape string) (rest []byte, ok bool) {
	if matchShape(text, shape) < len(shape) {
		return text, false
	}
	return text[len(shape):], true
}

// Every pattern is anchored at the start of the line and bound to its stream.
// The mirrored diagnostic log repeats most lines behind a prefix, and a job's
// name, which can forge whole lines, reaches only stdout.

// parseStdout returns the event that a line of stdout announces, if any.
func parseStdout(line []byte) (Event, bool) {
	if message, ok := cutShape(line, stamp+": "); ok {
		return parseStamped(message)
	}
	if version, ok := cutShape(line, "Current runner version: '"); ok {
		return Event{Kind: Versioned, Text: tidy.Line(strings.TrimSuffix(string(version), "'"), 32)}, true
	}
	if _, ok := cutShape(line, "Runner update in progress"); ok {
		return Event{Kind: Updating}, true
	}
	if _, ok := cutShape(line, "Runner update process finished"); ok {
		return Event{Kind: UpdateEnded}, true
	}
	return Event{}, false
}

func parseStamped(message []byte) (Event, bool) {
	if string(message) == "Listening for Jobs" {
		return Event{Kind: Listening}, true
	}
	if name, ok := cutShape(message, "Running job: "); ok {
		return Event{Kind: JobStarted, Text: tidy.Line(string(name), maxJobName)}, true
	}
	if _, ok := cutShape(message, "Job "); ok {
		return Event{Kind: JobEnded, Result: parseResult(message)}, true
	}
	return Event{}, false
}

// parseResult gives [ResultUnknown] where a long or broken name has pushed the result off the line.
func parseResult(message []byte) Result {
	const marker = " completed with result: "
	if at := bytes.LastIndex(message, []byte(marker)); at >= 0 {
		if result := Result(message[at+len(marker):]); slices.Contains(Results(), result) {
			return result
		}
	}
	return ResultUnknown
}

// parseStderr returns the event that a line of stderr announces, if any.
func parseStderr(line []byte) (Event, bool) {
	message, _ := cutShape(line, stamp+": ")
	for _, known := range []struct {
		prefix string
		kind   Kind
	}{
		{"A session for this runner already exists", Conflicted},
		{"The runner no longer exists on the server", Deleted},
		{"Failed to create a session. The runner registration has been deleted", Deleted},
		{"Failed to create session.", Troubled},
		{"An error occurred:", Troubled},
		{"Runner connect error:", Troubled},
		{"Runner update failed:", Troubled},
		{"Runner version ", Troubled},
		{"The local machine's clock may be out of sync", Troubled},
	} {
		if _, ok := cutShape(message, known.prefix); !ok {
			continue
		}
		event := Event{Kind: known.kind, Text: tidy.Line(string(message), maxQuote)}
		if deprecation.Match(message) {
			event.Kind = Deprecated
		}
		return event, true
	}
	return Event{}, false
}
