//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// presence is what the listener says of itself in a poll. A change hangs up on the open poll.
type presence struct {
	mu     sync.Mutex
	busy   bool
	hangUp context.CancelFunc
}

func (s *presence) String() string {
	if s.isBusy() {
		return "Busy"
	}
	return "Online"
}

func (s *presence) isBusy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.busy
}

// untilChange returns the context of one poll.
func (s *presence) untilChange(parent context.Context) (context.Context, context.CancelFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, hangUp := context.WithCancel(parent)
	s.hangUp = hangUp
	return ctx, hangUp
}

func (l *listener) setBusy(busy bool) {
	l.log(info, l.source(), "Received job status event. JobState: "+(&presence{busy: busy}).String())
	l.presence.mu.Lock()
	defer l.presence.mu.Unlock()
	l.presence.busy = busy
	l.presence.hangUp()
}

// polled is an answer that the listener must act on.
type polled struct {
	reply
	message   wire.Message
	exhausted string // the last problem, if the listener has given up
}

// nextMessage polls until there is a message or a refusal, or ctx ends.
func (l *listener) nextMessage(ctx context.Context) polled {
	for failures := 0; ; {
		got, hungUp := l.poll(ctx)
		switch {
		case got.ok():
			if failures > 0 && l.legacy {
				l.print(timestamp() + ": Runner reconnected.")
			}
			if failures = 0; got.status == http.StatusOK {
				return polled{reply: got, message: parse[wire.Message](got.body)}
			}
			continue
		case got.refusal() != "", got.status == http.StatusUnauthorized:
			return polled{reply: got}
		}

		l.logRetry(l.logPoll, "BrokerServer", got, triesPerRound-1-failures%triesPerRound)
		if ctx.Err() != nil {
			l.log(info, l.source(), "Get next message has been cancelled.")
			return polled{}
		}
		if hungUp {
			l.log(info, l.source(), "Get messages has been cancelled using local token source. Continue to get messages with new status.")
			continue
		}
		problem, firstToReport := l.pollProblem(got)
		if failures++; failures == firstToReport {
			l.printConnectError(problem)
		}
		if failures == l.Timing.GiveUpAfter && !l.legacy {
			return polled{exhausted: problem}
		}
		pause(ctx, l.Timing.RetryDelay)
	}
}

// pollProblem words a failed poll, and says which failure in a row is the one to print.
func (l *listener) pollProblem(got reply) (problem string, firstToReport int) {
	switch {
	case l.legacy:
		return legacyMessage(got), 1
	case errors.Is(got.err, context.DeadlineExceeded):
		return "The HTTP request timed out after 00:01:40.", triesPerRound
	default:
		return got.problem(fmt.Sprintf("Failed to get job message. Request to %smessage failed with status: %s. Error message ",
			l.ServiceURL+wire.BrokerPath, statusName(got.status))), triesPerRound
	}
}

// poll asks once. The legacy service may send it on to the broker, where a change of status does not hang it up.
func (l *listener) poll(parent context.Context) (got reply, hungUp bool) {
	ctx, release := l.presence.untilChange(parent)
	defer release()
	query := fmt.Sprintf("%s&disableUpdate=%t", l.query(), l.settings.DisableUpdate)
	atBroker := l.ServiceURL + wire.BrokerPath + "message" + query
	if !l.legacy {
		return l.traced(ctx, l.logPoll, l.request(http.MethodGet, atBroker, nil)), ctx.Err() != nil
	}
	got = l.traced(ctx, l.logPoll, l.request(http.MethodGet, l.poolURL("messages"+query), nil))
	if parse[wire.Message](got.body).Type != wire.MigrationMessage {
		return got, ctx.Err() != nil
	}
	return l.traced(parent, l.logPoll, l.request(http.MethodGet, atBroker, nil)), false
}

// query is how the listener describes itself.
func (l *listener) query() string {
	return fmt.Sprintf("?sessionId=%s&status=%s&runnerVersion=%s&os=Linux&architecture=%s", l.sessionID, &l.presence, l.version, architecture)
}

func (l *listener) logPoll(severity level, source, message string) {
	if l.Behaviour.UnknownWording {
		source, message = "Courier", "Exchanged envelopes with the post office."
	}
	l.log(severity, source, message)
}
