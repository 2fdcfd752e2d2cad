package registration

import (
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"
)

const (
	// blindWait is GitHub's advice for a limit that names no time. It doubles at each refusal.
	blindWait = time.Minute
	maxWait   = 24 * time.Hour
	// maxSpread bounds the random delay that keeps a fleet from returning at one instant.
	maxSpread = time.Minute
)

// rateLimit remembers until when GitHub has asked us to stay quiet.
type rateLimit struct {
	until    time.Time
	cause    *Error
	refusals int
	// remaining is nil until an answer has said. Other goroutines read it.
	remaining atomic.Pointer[int]
}

func (l *rateLimit) observe(header http.Header) {
	if remaining, err := strconv.Atoi(header.Get("X-RateLimit-Remaining")); err == nil {
		l.remaining.Store(&remaining)
	}
}

func (l *rateLimit) passed() { l.refusals = 0 }

// note starts the quiet time that failure calls for, and returns failure.
func (l *rateLimit) note(failure *Error) *Error {
	wait := failure.wait
	if failure.Kind == RateLimited {
		if wait == 0 {
			wait = blindWait << min(l.refusals, 4)
		}
		l.refusals++
	}
	if wait > 0 {
		l.until, l.cause = time.Now().Add(wait), failure
	}
	return failure
}

// check refuses a call inside the quiet time, with the cause of that time.
func (l *rateLimit) check() error {
	if time.Now().Before(l.until) {
		refusal := *l.cause
		refusal.unsent = true
		return &refusal
	}
	return nil
}

// pause returns how long to wait before the next call: the backoff, or what is
// left of the quiet time and a random part of the time after it.
func (l *rateLimit) pause(backoff time.Duration, deadline time.Time) time.Duration {
	quiet := time.Until(l.until)
	if quiet <= 0 {
		return backoff
	}
	spread := min(max(quiet/2, backoff), maxSpread, deadline.Sub(l.until)/2)
	return quiet + rand.N(max(spread, 1))
}

// namedWait returns the wait that an answer names, or 0. Times are measured
// against the answer's own date, since our clock may be wrong.
func namedWait(header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	var wait time.Duration
	retryAfter := header.Get("Retry-After")
	if seconds, err := strconv.ParseInt(retryAfter, 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(retryAfter); err == nil {
		wait = at.Sub(now)
	} else if reset, err := strconv.ParseInt(header.Get("X-RateLimit-Reset"), 10, 64); err == nil && quotaIsSpent(header) {
		wait = time.Unix(reset, 0).Sub(now)
	} else {
		return 0
	}
	return min(max(wait, time.Second), maxWait)
}

func quotaIsSpent(header http.Header) bool { return header.Get("X-RateLimit-Remaining") == "0" }
