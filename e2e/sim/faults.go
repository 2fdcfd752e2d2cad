package sim

import (
	"net/http"
	"slices"
	"strconv"
	"time"
)

// Always is the count of a fault or script that never wears off.
const Always = -1

// Fault replaces the normal answer to a call.
type Fault struct {
	Delay       time.Duration // comes first; with nothing else set, the call then goes on as usual
	TakesEffect bool          // the call does its work, though the caller does not learn of it

	Hang    bool // no answer until the caller gives up
	Drop    bool // the connection is closed without an answer
	Status  int
	Header  http.Header
	Body    string
	Endless bool // the body goes on for ever
}

// Status answers with an error in GitHub's JSON form.
func Status(status int, message string) Fault {
	return Fault{Status: status, Body: string(failure(status, message).body)}
}

// ServerError answers 500.
func ServerError() Fault { return Status(http.StatusInternalServerError, "Server Error") }

// LostReply lets the call take effect and then closes the connection.
func LostReply() Fault { return Fault{TakesEffect: true, Drop: true} }

// EndlessBody answers with the start of a JSON document that never ends.
func EndlessBody(status int) Fault { return Fault{Status: status, Body: `{"message":"`, Endless: true} }

// SecondaryLimit answers with a secondary rate limit, whose status is 403 or
// 429. A wait of zero leaves out Retry-After, which asks for a minute.
func SecondaryLimit(status int, wait time.Duration) Fault {
	fault := Status(status, "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.")
	if wait > 0 {
		fault.Header = http.Header{"Retry-After": {strconv.Itoa(int(wait.Seconds()))}}
	}
	return fault
}

// Inject applies a fault to the next matching calls, as many as times says.
// Where several apply, the earliest wins. Calling lift removes it.
func (g *GitHub) Inject(match Matcher, times int, fault Fault) (lift func()) {
	return g.Intercept(counted(match, times, fault))
}

// Intercept lets decide choose a fault for each call. It runs under the
// simulator's lock, so it may use a seeded random source but not the simulator.
func (g *GitHub) Intercept(decide func(Call) (Fault, bool)) (lift func()) {
	return g.faults.add(g, decide)
}

// rules picks an Out for an In by asking each rule in turn.
type rules[In, Out any] []*func(In) (Out, bool)

func (rs *rules[In, Out]) add(g *GitHub, rule func(In) (Out, bool)) (remove func()) {
	defer g.change()()
	*rs = append(*rs, &rule)
	return func() {
		defer g.change()()
		if i := slices.Index(*rs, &rule); i >= 0 {
			*rs = slices.Delete(*rs, i, i+1)
		}
	}
}

func (rs *rules[In, Out]) pick(in In) (none Out) {
	for _, rule := range *rs {
		if out, ok := (*rule)(in); ok {
			return out
		}
	}
	return none
}

func counted[In, Out any](match func(In) bool, times int, out Out) func(In) (Out, bool) {
	return func(in In) (Out, bool) {
		if times == 0 || !match(in) {
			return out, false
		}
		times--
		return out, true
	}
}
