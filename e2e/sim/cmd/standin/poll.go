//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// triesPerRound is how many polls fail before the listener says so on stderr.
const triesPerRound = 5

// polled is an answer that the listener must act on.
type polled struct {
	reply
	message   wire.Message
	exhausted string // the last problem, if the listener has given up
}

func (l *listener) pollUntilMessage(ctx context.Context, state wire.Listener, out chan<- polled) {
	for failures := 0; ; {
		got, problem := l.poll(ctx, state)
		if ctx.Err() != nil {
			return
		}
		if problem == "" {
			if failures = 0; got.status == http.StatusAccepted {
				continue
			}
			result := polled{reply: got}
			_ = json.Unmarshal(got.body, &result.message) // a refusal holds no message
			out <- result
			return
		}

		l.logPoll(warning, "BrokerServer", fmt.Sprintf("Back off %g seconds before next retry. %d attempt left.",
			l.Timing.RetryDelay.Seconds(), triesPerRound-1-failures%triesPerRound))
		if failures++; failures == triesPerRound {
			l.printConnectError(problem)
		}
		if failures == l.Timing.GiveUpAfter {
			out <- polled{exhausted: problem}
			return
		}
		select {
		case <-time.After(l.Timing.RetryDelay):
		case <-ctx.Done():
			return
		}
	}
}

// poll makes and logs one request. It returns a problem if the listener should try again.
func (l *listener) poll(parent context.Context, state wire.Listener) (got reply, problem string) {
	const service = "GitHubActionsService"
	status := "Online"
	if state.Busy {
		status = "Busy"
	}
	address := l.ServiceURL + wire.MessagePath
	request := fmt.Sprintf("GET request to %s?sessionId=00000000-0000-4000-8000-%012d&status=%s&runnerVersion=%s&os=Linux&architecture=%s&disableUpdate=%t",
		address, l.ID, status, l.version, architecture, state.DisableUpdate)
	l.logPoll(verbose, service, "Started "+request)
	l.logPoll(verbose, service, "Started authentication")
	l.logPoll(verbose, service, "Finished authentication")

	ctx, cancel := context.WithTimeout(parent, l.Timing.PollTimeout)
	defer cancel()
	got, err := l.send(ctx, http.MethodPost, address, "", wire.Encode(state))
	exception := "System.Exception"
	switch {
	case parent.Err() != nil:
		exception, problem = "System.Threading.Tasks.TaskCanceledException", "The operation was canceled."
	case errors.Is(err, context.DeadlineExceeded):
		l.logPoll(warning, service, request+" timed out after 100 seconds.")
		exception, problem = "System.TimeoutException", "The HTTP request timed out after 00:01:40."
	case err != nil:
		exception, problem = "System.Net.Http.HttpRequestException", networkMessage(err)
		l.logPoll(failure, service, request+" failed. "+exception+": "+problem)
	default:
		if !got.ok() {
			l.logPoll(failure, service, request+" failed. HTTP Status: "+statusName(got.status))
		}
		l.logPoll(verbose, service, fmt.Sprintf("Finished %s with status code %d (NoExpectedHeader)", request, got.status))
		if got.ok() || got.refusal() != "" || got.status == http.StatusUnauthorized {
			return got, ""
		}
		problem = fmt.Sprintf("Failed to get job message. Request to %s failed with status: %s. Error message Error: %s",
			address, statusName(got.status), http.StatusText(got.status))
	}
	l.logPoll(failure, "BrokerServer", "Catch exception during request")
	l.logPoll(failure, "BrokerServer", exception+": "+problem)
	return got, problem
}

func (l *listener) logPoll(severity level, source, message string) {
	if l.Behaviour.UnknownWording {
		source, message = "Courier", "Exchanged envelopes with the post office."
	}
	l.log(severity, source, message)
}
