//go:build linux

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// triesPerRound is how often the runner tries a request before its caller hears of the failure.
const triesPerRound = 5

// client takes no proxy, so the stand-in reaches the simulator or nothing. Like
// the real listener, it trusts what SSL_CERT_FILE and SSL_CERT_DIR name.
var client = &http.Client{Transport: &http.Transport{}}

type request struct {
	method, url   string
	authorization string
	body          []byte
	timeout       time.Duration // zero means none
}

// reply is the answer to a request, or the reason why there was none.
type reply struct {
	status    int
	requestID string
	body      []byte
	err       error
}

func (r reply) ok() bool { return r.err == nil && r.status/100 == 2 }

// parse returns the zero value for a body of another form.
func parse[T any](body []byte) (value T) {
	_ = json.Unmarshal(body, &value)
	return value
}

// refusal returns what the broker, or the legacy service, has refused.
func (r reply) refusal() wire.RefusalKind {
	refusal := parse[wire.Refusal](r.body)
	for kind, exception := range wire.LegacyExceptions {
		if refusal.TypeKey == exception {
			return kind
		}
	}
	if refusal.Source != wire.BrokerSource {
		return ""
	}
	return refusal.Kind
}

// jobRefusal returns the status with which the run service has refused a job, or zero.
func (r reply) jobRefusal() int {
	if refusal := parse[wire.Refusal](r.body); refusal.Source == wire.RunSource {
		return refusal.Status
	}
	return 0
}

// problem words a failure, after a prefix if the service has answered.
func (r reply) problem(prefix string) string {
	if r.err != nil {
		return networkMessage(r.err)
	}
	return prefix + "Error: " + http.StatusText(r.status)
}

func (p *process) send(ctx context.Context, r request) reply {
	if r.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	out, err := http.NewRequestWithContext(ctx, r.method, r.url, bytes.NewReader(r.body))
	if err != nil {
		return reply{err: err}
	}
	out.Header.Set(wire.ProcessHeader, strconv.Itoa(int(p.ID)))
	out.Header.Set("Authorization", r.authorization)
	response, err := client.Do(out)
	if err != nil {
		return reply{err: err}
	}
	defer func() { _ = response.Body.Close() }()
	content, err := io.ReadAll(io.LimitReader(response.Body, 64<<20))
	return reply{response.StatusCode, response.Header.Get("X-GitHub-Request-Id"), content, err}
}

// logger writes one message to _diag.
type logger func(severity level, source, message string)

// traced sends a request and logs it as the runner's HTTP client does.
func (p *process) traced(ctx context.Context, log logger, r request) reply {
	const source = "GitHubActionsService"
	subject := r.method + " request to " + r.url
	log(verbose, source, "Started "+subject)
	log(verbose, source, "Started authentication")
	log(verbose, source, "Finished authentication")
	got := p.send(ctx, r)
	switch {
	case got.err != nil && ctx.Err() != nil:
		log(warning, source, subject+" has been cancelled.")
	case errors.Is(got.err, context.DeadlineExceeded):
		log(warning, source, subject+" timed out after 100 seconds.")
	case got.err != nil:
		log(failure, source, subject+" failed. "+exception(got.err))
	default:
		if !got.ok() {
			log(failure, source, subject+" failed. HTTP Status: "+statusName(got.status))
		}
		log(verbose, source, fmt.Sprintf("Finished %s with status code %d (NoExpectedHeader)", subject, got.status))
	}
	return got
}

// logRetry writes the lines that come between two tries of a request.
func (p *process) logRetry(log logger, source string, got reply, triesLeft int) {
	cause := "System.Exception: " + got.problem("")
	if got.err != nil {
		cause = exception(got.err)
	}
	log(failure, source, "Catch exception during request")
	log(failure, source, cause)
	log(warning, source, fmt.Sprintf("Back off %g seconds before next retry. %d attempt left.", p.Timing.RetryDelay.Seconds(), triesLeft))
}

// callRunService tries for one round, unless the service refuses the job.
func (p *process) callRunService(ctx context.Context, endpoint string, r request) reply {
	r.method, r.url = http.MethodPost, p.ServiceURL+wire.RunPath+endpoint
	for try := 1; ; try++ {
		got := p.traced(ctx, p.log, r)
		if got.ok() || got.jobRefusal() != 0 || try == triesPerRound {
			return got
		}
		p.logRetry(p.log, "RunServer", got, triesPerRound-try)
		if !pause(ctx, p.Timing.RetryDelay) {
			return got
		}
	}
}

// asJob returns a request that carries a job's own token.
func asJob[T any](job wire.JobMessage, body T) request {
	token := job.Resources.Endpoints[0].Authorization.Parameters.AccessToken
	return request{authorization: "Bearer " + token, body: wire.Encode(body), timeout: requestTimeout}
}

// pause sleeps, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
