package fleet

import (
	"encoding/json"
	"net"
	"net/http"
	"time"

	"github.com/runner-init/runner-init/internal/fleetapi"
)

// apiHandler serves the calls of pods.
func (f *fleet) apiHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+fleetapi.DeadlinePath, f.tellDeadline)
	return mux
}

// tellDeadline knows a pod by its IP alone, and answers from memory. It tells a pod only what concerns itself.
func (f *fleet) tellDeadline(w http.ResponseWriter, r *http.Request) {
	var answer fleetapi.Deadline
	if p := f.podAt(callerIP(r)); p != nil && p.DeletionTimestamp != nil {
		answer.SecondsLeft = new(time.Until(p.DeletionTimestamp.Time).Seconds())
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer) // A caller that has gone needs no answer.
}

func callerIP(r *http.Request) string {
	ip, _, _ := net.SplitHostPort(r.RemoteAddr)
	return ip
}
