package cli

import "io"

// Verdict is the result of one line of "runner-init check".
type Verdict string

// The verdicts.
const (
	Passed Verdict = "ok"
	Warned Verdict = "warn"
	Failed Verdict = "FAIL"
)

// PrintCheck prints one line of "runner-init check".
func PrintCheck(w io.Writer, verdict Verdict, subject, detail string) {
	say(w, "%-4s  %-12s  %s", verdict, subject, detail)
}
