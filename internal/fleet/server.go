package fleet

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/time/rate"

	"github.com/runner-init/runner-init/internal/fleetapi"
)

func (f *fleet) serve(listener net.Listener, handler http.Handler, tlsConfig *tls.Config) (stop func()) {
	server := &http.Server{
		Handler: handler, ReadTimeout: callLimit, IdleTimeout: 30 * time.Second, MaxHeaderBytes: 16 << 10, ConnState: limitConnections(),
		ErrorLog: f.log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Debug}), // Any pod can cause these.
	}
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	go func() { _ = server.Serve(listener) }() // It ends only at Shutdown.
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), handOverLimit)
		defer cancel()
		_ = server.Shutdown(ctx) // The exit closes what is still open.
	}
}

// limitConnections keeps one IP from using up the memory, or the time for TLS handshakes. Every job can reach both ports.
func limitConnections() func(net.Conn, http.ConnState) {
	const maxOpen = 64
	type peer struct {
		open   atomic.Int32
		opened *rate.Limiter
	}
	peers := &recent[peer]{create: func() *peer { return &peer{opened: rate.NewLimiter(50, 200)} }}
	return func(conn net.Conn, state http.ConnState) {
		ip, _, _ := net.SplitHostPort(conn.RemoteAddr().String())
		switch p := peers.get(ip); {
		case state == http.StateClosed:
			p.open.Add(-1)
		case state == http.StateNew && (p.open.Add(1) > maxOpen || !p.opened.Allow()):
			_ = conn.Close()
		}
	}
}

func (f *fleet) healthHandler(isWatching func() bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", f.metrics.handler())
	mux.HandleFunc("GET /livez", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case !isWatching():
			http.Error(w, `has yet to list the pods; run "runner-fleet check"`, http.StatusServiceUnavailable)
		case f.isLeading():
			_, _ = io.WriteString(w, "leading\n")
		default:
			_, _ = io.WriteString(w, "standing by\n")
		}
	})
	return mux
}

// apiHandler serves the calls of pods.
func (f *fleet) apiHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+fleetapi.DeadlinePath, f.tellDeadline)
	b := newBroker(f)
	mux.Handle("POST "+fleetapi.RegistrationPath, b.handler(granted, b.register))
	mux.Handle("GET "+fleetapi.RegistrationPath, b.handler(checked, b.describe))
	mux.Handle("DELETE "+fleetapi.RegistrationPath, b.handler(removed, b.remove))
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
