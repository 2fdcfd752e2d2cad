package runner

import (
	"regexp"
	"strings"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
)

// listenerLog is what is remembered from one entry of the listener's log to the next.
type listenerLog struct {
	// signs is what the entries of the present read show.
	signs   lifecycle.Logged
	message message
	// acquireUnanswered means that GitHub may have granted a job without the listener
	// hearing of it. It holds until GitHub has answered about a job, or a poll.
	acquireUnanswered bool
	// shuttingDown means that it has heard a signal. It still logs the start of a request, but sends none.
	shuttingDown bool
	// nextID is the id of a job that is acquired, and waits for the one before it.
	nextID string
	// tellsOfJobs is set by the first job that the log describes in words that we know.
	tellsOfJobs bool
	// inName is set while the lines may be part of a job's name, which is logged
	// unescaped. The next entry with the job's id, which no author can know, ends that.
	inName bool
}

// message is how far the listener has got with what a poll brought.
type message int

const (
	noMessage message = iota
	messageInHand
	// acquiring means that GitHub may already count the job as this runner's.
	acquiring
)

var (
	jobReceived    = regexp.MustCompile(`^Job request \d+ for plan \S+ job (\S+) received\.`)
	runnerNotFound = regexp.MustCompile(`^[\w.]*(Runner|TaskAgent)NotFoundException`)
)

// onListenerEntry is the table of the entries that mean something.
func (o *observer) onListenerEntry(entry logEntry) {
	log, text := &o.log, entry.text
	if log.inName && o.job != nil && !strings.Contains(text, o.job.id) {
		return
	}
	log.inName = false
	begins := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	switch {
	case entry.source == "GitHubActionsService":
		log.onRequest(text)
	case begins("WRITE LINE: "):
		o.onLoggedLine(strings.TrimPrefix(text, "WRITE LINE: "))
	case begins("WRITE ERROR: The runner no longer exists"):
		o.emit(parseStderr([]byte(strings.TrimPrefix(text, "WRITE ERROR: ")))) // In order with the job's end, unlike stderr.
	case entry.source == "Listener" && runnerNotFound.MatchString(text): // Up to 2.335, a deletion is an error like any other.
		o.emit(lifecycle.Complained{Kind: lifecycle.RunnerDeleted, Text: "GitHub no longer knows the runner"})
	case begins("Runner will be shutdown for"):
		log.shuttingDown = true
	case begins("Acknowledging runner request"):
		log.message = messageInHand
	case begins("Caught exception from acquiring job message") && log.message == messageInHand:
		log.message = noMessage
	case begins("Skipping message Job"), begins("Acknowledge returned job-not-found"):
		log.message, log.acquireUnanswered = noMessage, false
		o.emit(lifecycle.JobSkipped{})
	case jobReceived.MatchString(text):
		log.acquireUnanswered = false
		log.message, log.nextID, log.tellsOfJobs = noMessage, jobReceived.FindStringSubmatch(text)[1], true
	case o.job != nil && o.job.id != "":
		o.onJobEntry(text)
	}
}

func (o *observer) onJobEntry(text string) {
	begins := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	switch id := o.job.id; {
	case begins("Send job request message to worker for job " + id):
		o.emit(lifecycle.WorkerStarted{})
	case begins("Job cancellation request " + id):
		o.emit(lifecycle.JobRevoked{Result: health.Canceled})
		o.emit(lifecycle.JobCancelled{Timeout: cancelTimeout(text)})
	case begins("Send job cancellation message to worker for job " + id):
		o.emit(lifecycle.JobCancelled{Timeout: usualCancelTimeout})
	case strings.Contains(text, "job is no longer valid, stop renew job request"):
		o.emit(lifecycle.JobRevoked{Result: health.Abandoned})
	case begins("Return code ") && strings.Contains(text, "unhandled exception or app crash"):
		o.job.workerDied = true
	case begins("Fail to raise job completion"), begins("worker process for job " + id + " haven't exit"):
		o.job.unreported = true
	case begins("finish job request for job " + id):
		o.job.result = resultAfter(text, " with result: ")
	case begins("Received job status event. JobState: Online"):
		o.finishJob()
	}
}

// usualCancelTimeout is what GitHub gives a cancelled job. It serves where the listener cancels one by itself, with no limit.
const usualCancelTimeout = 5 * time.Minute

// cancelTimeout reads "..., cancellation timeout 1.5 minutes.", whose decimal sign follows the locale.
func cancelTimeout(text string) time.Duration {
	_, minutes, _ := strings.Cut(strings.TrimSuffix(text, " minutes."), "cancellation timeout ")
	timeout, err := time.ParseDuration(strings.Replace(minutes, ",", ".", 1) + "m")
	if err != nil {
		return usualCancelTimeout
	}
	return timeout
}

// onLoggedLine takes a line that the listener logged before it printed it.
func (o *observer) onLoggedLine(line string) {
	log := &o.log
	switch event := parseStdout([]byte(line)).(type) {
	case lifecycle.JobAcquired:
		if log.nextID != "" {
			o.openJob(&job{id: log.nextID, name: event.Name})
			log.nextID, log.inName = "", true
		}
	case lifecycle.JobFinished:
		// After a name of one line, the next job's entries can follow at once.
		log.inName = o.job != nil && !strings.HasSuffix(line, ": Job "+o.job.name+" completed with result: "+o.job.result.Word())
	case lifecycle.Listening, lifecycle.UpdateBegan, lifecycle.UpdateEnded:
		if log.tellsOfJobs {
			o.emit(event)
		}
	}
}

// onRequest reads the verbose entries on HTTP requests.
func (l *listenerLog) onRequest(text string) {
	request, status, _ := strings.Cut(text, " with status code ")
	toBroker := strings.Contains(request, "/message?")
	isPoll, isAcquire := toBroker || strings.Contains(request, "/messages?"), strings.Contains(request, "/acquirejob")
	verb, _, _ := strings.Cut(request, " request to ")
	if l.message == acquiring && strings.HasPrefix(verb, "Started") && (isPoll || isAcquire) {
		l.acquireUnanswered = true
	}
	switch {
	case verb == "Started GET" && isPoll:
		l.signs.Polled, l.message = true, noMessage
	case verb == "Finished GET" && isPoll && strings.HasPrefix(status, "2"):
		l.acquireUnanswered = false
		empty := !strings.HasPrefix(status, "200")
		// A legacy poll's message may only point to the broker, which can be down.
		l.signs.Polled, l.signs.Answered = true, l.signs.Answered || empty || toBroker
		if !empty {
			l.message = messageInHand
		}
	case verb == "Started POST" && isAcquire && !l.shuttingDown:
		l.message = acquiring
	case verb == "Finished POST" && isAcquire && !strings.HasPrefix(status, "2"):
		l.message = messageInHand
	}
}
