package registration

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func headers(pairs ...string) http.Header {
	header := make(http.Header)
	for i := 0; i < len(pairs); i += 2 {
		header.Set(pairs[i], pairs[i+1])
	}
	return header
}

func TestAnswersAreClassified(t *testing.T) {
	organization, _ := ParseTarget("github.com/acme")
	for _, c := range []struct {
		answer
		kind   Kind
		advice string
	}{
		{answer{status: 200}, Transient, "REST API"},
		{answer{status: 301}, Rejected, "REST API"},
		{answer{status: 401, message: "Bad credentials"}, Rejected, "revoked"},
		{answer{status: 401, role: roleApp}, Rejected, "private key"},
		{answer{status: 403, message: "Must have admin rights"}, Rejected, "admin:org"},
		{answer{status: 403, message: "x", header: headers("X-Accepted-GitHub-Permissions", "runners=write")}, Rejected, "runners=write"},
		{answer{status: 403, message: "Resource protected by organization SAML enforcement."}, Rejected, "single sign-on"},
		{answer{status: 403, message: "acme has an IP allow list enabled"}, Rejected, "allow list"},
		{answer{status: 403}, Rejected, "switched off"},
		{answer{status: 403, message: "x", header: headers("X-RateLimit-Remaining", "0")}, RateLimited, "rate limit"},
		{answer{status: 403, message: "You have exceeded a secondary rate limit"}, RateLimited, "rate limit"},
		{answer{status: 403, header: headers("Retry-After", "3")}, RateLimited, "rate limit"},
		{answer{status: 404}, Rejected, "no access"},
		{answer{status: 404, role: roleApp}, Rejected, "Install the App"},
		{answer{status: 404, role: roleToken}, Rejected, "current address"},
		{answer{status: 407}, Rejected, "proxy"},
		{answer{status: 408}, Transient, "later"},
		{answer{status: 409}, Transient, ""},
		{answer{status: 422, message: "Runner group 1 has reached max limit of 10000 runners."}, Rejected, "offline runners"},
		{answer{status: 422, message: "Validation Failed"}, Rejected, "labels"},
		{answer{status: 429}, RateLimited, "rate limit"},
		{answer{status: 503}, Transient, "status page"},
	} {
		c.requestID = "AB:12"
		got := classifier{target: organization, credentials: PATCredentials}.answered(c.answer)
		if got.Kind != c.kind || !strings.Contains(got.Advice, c.advice) || !strings.Contains(got.Error(), "AB:12") {
			t.Errorf("%+v: got %s %q, want %s with %q and the request id", c.answer, got.Kind, got, c.kind, c.advice)
		}
	}
}

func TestNamedWaitGoesByTheServersClock(t *testing.T) {
	const date, epoch = "Thu, 01 Jan 1970 00:16:40 GMT", "1090" // The date is second 1,000.
	for want, header := range map[time.Duration]http.Header{
		7 * time.Second:  headers("Retry-After", "7", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", epoch),
		20 * time.Second: headers("Retry-After", "Thu, 01 Jan 1970 00:17:00 GMT"),
		90 * time.Second: headers("X-RateLimit-Remaining", "0", "X-RateLimit-Reset", epoch),
		time.Second:      headers("X-RateLimit-Remaining", "0", "X-RateLimit-Reset", "5"),
		0:                headers("X-RateLimit-Remaining", "4000", "X-RateLimit-Reset", epoch),
		maxWait:          headers("Retry-After", "2000000000"),
	} {
		header.Set("Date", date)
		if got := namedWait(header); got != want {
			t.Errorf("%v: got %v, want %v", header, got, want)
		}
	}
}

func TestLimitWithoutATimeWaitsLongerEachTimeAndSpreadsOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var limit rateLimit
		for _, quiet := range []time.Duration{time.Minute, 2 * time.Minute, 4 * time.Minute} {
			_ = limit.note(&Error{Kind: RateLimited})
			pauses := make(map[time.Duration]bool)
			for range 100 {
				pause := limit.pause(time.Second, time.Now().Add(time.Hour))
				if pauses[pause.Truncate(time.Second)] = true; pause < quiet || pause > quiet+maxSpread {
					t.Fatalf("paused %v for a quiet time of %v", pause, quiet)
				}
			}
			if len(pauses) < 10 {
				t.Errorf("100 runners would come back in only %d different seconds", len(pauses))
			}
			if time.Sleep(quiet - time.Nanosecond); limit.check() == nil {
				t.Errorf("a call is allowed before %v are up", quiet)
			}
			if time.Sleep(time.Nanosecond); limit.check() != nil {
				t.Errorf("a call is refused after %v", quiet)
			}
		}
	})
}

func TestBackOffGrowsFromASecondToThirty(t *testing.T) {
	pauses := newBackOff(time.Second, 30*time.Second)
	if first := pauses.NextBackOff(); first < time.Second/2 || first > 3*time.Second/2+1 {
		t.Errorf("the first pause is %v", first)
	}
	for i := range 100 {
		if pause := pauses.NextBackOff(); pause > 30*time.Second+1 || i > 5 && pause < 10*time.Second {
			t.Errorf("pause %d is %v", i, pause)
		}
	}
}
