package fleet

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/runner-init/runner-init/health"
)

const (
	// maxStatus is twice the size of a status with the longest labels, job and exit.
	maxStatus = 64 << 10
	// answerLimit is the time for a pod's first status. After quietLimit with no
	// other, which is two of a listener's polls, the connection is made anew.
	answerLimit, quietLimit = 10 * time.Second, 2 * time.Minute
	// A pod that does not answer is asked less and less often.
	firstRetry, longestRetry = 200 * time.Millisecond, 10 * time.Second
)

var errNotARunner = errors.New("what answers is not runner-init")

// newPodTransport returns a transport with no proxy. Used without a client, it follows no redirect either.
func newPodTransport() *http.Transport {
	return &http.Transport{
		DialContext:       new(net.Dialer).DialContext,
		DisableKeepAlives: true, DisableCompression: true,
		MaxResponseHeaderBytes: 4 << 10, ReadBufferSize: 1 << 10, WriteBufferSize: 256,
	}
}

// follower reads one pod's statuses.
type follower struct {
	transport *http.Transport
	// statuses gets each status, and nil when a connection that brought one has ended.
	statuses chan *health.Status
	// wake cuts a pause short.
	wake chan struct{}
	// reads holds back a pod that sends far more than runner-init does.
	reads *rate.Limiter
}

func newFollower(transport *http.Transport) *follower {
	return &follower{transport, make(chan *health.Status), make(chan struct{}, 1), rate.NewLimiter(10, 200)}
}

// follow connects again and again, until ctx ends.
func (f *follower) follow(ctx context.Context, address string) {
	for pause := firstRetry; ; {
		answered := false
		// Why a connection ended is no news: most end with their container. "runner-fleet check" shows the others.
		_ = readStatuses(ctx, f.transport, "http://"+address+"/status?follow", func(s health.Status) bool {
			if answered = true; s.Exit == nil { // One that is exiting answers again and again until it has cleaned up.
				pause = firstRetry
			}
			return f.reads.Wait(ctx) == nil && f.send(ctx, &s)
		})
		if answered {
			f.send(ctx, nil)
		}
		select {
		case <-ctx.Done():
			return
		case <-f.wake:
			pause = firstRetry
		case <-time.After(pause):
			pause = min(2*pause, longestRetry)
		}
	}
}

func (f *follower) send(ctx context.Context, s *health.Status) bool {
	select {
	case f.statuses <- s:
		return true
	case <-ctx.Done():
		return false
	}
}

// retryNow is for a pod whose container has just started.
func (f *follower) retryNow() {
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// readStatuses passes each line of an answer to use, until that returns false.
func readStatuses(ctx context.Context, transport http.RoundTripper, url string, use func(health.Status) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(answerLimit, cancel)
	defer silence.Stop()

	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%w: it says HTTP %d", errNotARunner, response.StatusCode)
	}
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(make([]byte, 1<<10), maxStatus)
	for lines.Scan() {
		s, err := decodeStatus(lines.Bytes())
		if err != nil || !use(s) {
			return err
		}
		silence.Reset(quietLimit)
	}
	return lines.Err()
}

func decodeStatus(line []byte) (s health.Status, err error) {
	if json.Unmarshal(line, &s) != nil || !slices.Contains(health.States(), s.State) || s.Since.IsZero() {
		return health.Status{}, errNotARunner
	}
	return s, nil
}

// readStatus asks for one status, and gives the pod little time.
func readStatus(ctx context.Context, transport http.RoundTripper, url string) (status health.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, surveyLimit)
	defer cancel()
	err = readStatuses(ctx, transport, url, func(s health.Status) bool {
		status = s
		return false
	})
	if err == nil && status.State == "" {
		err = errNotARunner
	}
	return status, err
}
