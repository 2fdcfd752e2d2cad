package runner

import (
	"strings"

	"github.com/runner-init/runner-init/internal/lifecycle"
)

// listenerLog is what is remembered from one entry of the listener's log to the next.
type listenerLog struct {
	// signs is what the entries of the present read show.
	signs lifecycle.Logged
	// sawJob is set by the first job's name, after which any line may be forged.
	sawJob bool
}

// onListenerEntry is the table of the entries that mean something.
func (o *observer) onListenerEntry(entry logEntry) {
	log, text := &o.log, entry.text
	switch isPoll := strings.Contains(text, "/message?") || strings.Contains(text, "/messages?"); {
	case entry.source == "GitHubActionsService" && isPoll && strings.Contains(text, "GET request to "):
		log.signs.Polled = true
		log.signs.Answered = log.signs.Answered || strings.HasPrefix(text, "Finished") && strings.Contains(text, " with status code 2")
	case entry.source == "Terminal" && strings.Contains(text, ": Running job: "):
		log.sawJob = true
	case strings.HasPrefix(text, "Skipping message Job") && !log.sawJob:
		o.emit(lifecycle.JobSkipped{})
	}
}
