package sim

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"time"
)

// Quota is a primary rate limit that all PATs and installation tokens share.
type Quota struct {
	Limit  int // calls in a window; zero means no limit and no headers, as on Enterprise Server
	Used   int // already spent in the first window
	Window time.Duration
	Status int // of a refusal: 403 (the default) or 429
}

type quota struct {
	Quota
	reset time.Time // on GitHub's clock
}

// SetQuota sets a primary rate limit, whose first window starts with the next call.
func (g *GitHub) SetQuota(q Quota) {
	defer g.change()()
	g.quota = quota{Quota: q}
}

// spend answers with handle if the quota allows one more call.
func (q *quota) spend(now time.Time, handle func() answer) answer {
	if q.Limit == 0 {
		return handle()
	}
	if !now.Before(q.reset) {
		if !q.reset.IsZero() {
			q.Used = 0
		}
		q.reset = now.Add(q.Window + time.Second - 1).Truncate(time.Second) // the header holds whole seconds
	}
	reply := failure(cmp.Or(q.Status, http.StatusForbidden), "API rate limit exceeded for user ID 1.")
	if q.Used < q.Limit {
		q.Used++
		reply = handle()
	}
	return reply.
		with("X-RateLimit-Limit", strconv.Itoa(q.Limit)).
		with("X-RateLimit-Remaining", strconv.Itoa(q.Limit-q.Used)).
		with("X-RateLimit-Used", strconv.Itoa(q.Used)).
		with("X-RateLimit-Reset", strconv.FormatInt(q.reset.Unix(), 10)).
		with("X-RateLimit-Resource", "core")
}

// quietUntil reads an answer as GitHub's documentation tells a client to.
func (g *GitHub) quietUntil(reply answer) time.Time {
	refused := reply.status == http.StatusForbidden || reply.status == http.StatusTooManyRequests
	if !refused || !bytes.Contains(reply.body, []byte("rate limit")) {
		return time.Time{}
	}
	if seconds, err := strconv.Atoi(reply.header.Get("Retry-After")); err == nil {
		return time.Now().Add(time.Duration(seconds) * time.Second)
	}
	reset, err := strconv.ParseInt(reply.header.Get("X-RateLimit-Reset"), 10, 64)
	if err == nil && reply.header.Get("X-RateLimit-Remaining") == "0" {
		return time.Unix(reset, 0).Add(-g.options.ClockSkew)
	}
	return time.Now().Add(time.Minute)
}
