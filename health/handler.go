package health

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"time"
)

// followInterval is how soon a client that follows the status learns of a change.
const followInterval = 25 * time.Millisecond

// Handler serves these read-only routes from whatever status returns, which
// must not block:
//
//   - /readyz: 200 in the states [Idle] and [Busy], else 503, with the state and its cause.
//   - /livez and /healthz: 200, or 503 when the status is stuck.
//   - /status: the [Status] as JSON. With ?follow, it is sampled every 25 ms up to
//     the exit, and each sample that differs from the last is a line.
func Handler(status func() Status) http.Handler {
	live := func(w http.ResponseWriter, _ *http.Request) {
		if s := status(); s.Stuck {
			answer(w, false, "stuck in "+s.Summary())
		} else {
			answer(w, true, "ok")
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", live)
	mux.HandleFunc("GET /healthz", live)
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		s := status()
		answer(w, s.State.Ready(), s.Summary())
	})
	mux.HandleFunc("GET /status", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("follow") {
			follow(w, r, status)
		} else {
			_ = json.NewEncoder(w).Encode(status())
		}
	})
	return mux
}

func answer(w http.ResponseWriter, ok bool, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !ok {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_, _ = io.WriteString(w, line+"\n")
}

// follow keeps the request open, so that a server that shuts down gracefully
// tells its client of the exit first.
func follow(w http.ResponseWriter, r *http.Request, status func() Status) {
	ticker := time.NewTicker(followInterval)
	defer ticker.Stop()
	var sent []byte
	for {
		s := status()
		if line, _ := json.Marshal(s); !bytes.Equal(line, sent) {
			sent = line
			if _, err := w.Write(append(line, '\n')); err != nil {
				return
			}
			_ = http.NewResponseController(w).Flush()
		}
		if s.Exit != nil {
			return
		}
		select {
		case <-r.Context().Done():
			return
		case <-ticker.C:
		}
	}
}
