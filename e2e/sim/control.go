package sim

import (
	"encoding/json"
	"io"
	"net/http"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// controlRoutes serves the stand-in's side channel, and the proxy.
func (g *GitHub) controlRoutes() http.Handler {
	mux := http.NewServeMux()
	handle(mux, wire.AttachPath, g.attach)
	handle(mux, wire.SignalPath, func(_ http.ResponseWriter, r *http.Request, signal syscall.Signal) {
		defer g.change()()
		p := g.processes[callingProcess(r)-1]
		p.Signals = append(p.Signals, Signal{signal, time.Now()})
	})
	handle(mux, wire.HoldPath, func(_ http.ResponseWriter, r *http.Request, id JobID) {
		done := g.change()
		g.jobs[id-1].Holding = true
		done()
		if g.Wait(r.Context(), func() bool { return g.Job(id).Released }) != nil {
			panic(http.ErrAbortHandler)
		}
	})
	handle(mux, wire.FindingsPath, func(_ http.ResponseWriter, _ *http.Request, findings Findings) {
		defer g.change()()
		g.jobs[findings.Job-1].Findings = &findings
	})
	handle(mux, wire.OutputPath, func(_ http.ResponseWriter, _ *http.Request, output wire.Output) {
		defer g.change()()
		g.jobs[output.Job-1].Output += output.Text
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect || r.URL.IsAbs() {
			g.serveProxy(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

func handle[T any](mux *http.ServeMux, path string, serve func(http.ResponseWriter, *http.Request, T)) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		// Only after the whole body is read does the server notice a caller that goes away.
		body, err := io.ReadAll(r.Body)
		var in T
		if err != nil || json.Unmarshal(body, &in) != nil {
			http.Error(w, "cannot decode the request", http.StatusBadRequest)
			return
		}
		serve(w, r, in)
	})
}

// attach streams orders to a process. The connection lasts as long as the
// process, which is how even a SIGKILL in another PID namespace is seen.
func (g *GitHub) attach(w http.ResponseWriter, r *http.Request, hello wire.Hello) {
	p, welcome := g.processStarted(hello)
	defer g.processEnded(p)
	_, _ = w.Write(wire.Encode(welcome)) // a failed write also ends the request's context
	for {
		g.mu.Lock()
		orders, more := p.orders, p.wake.next()
		p.orders = nil
		g.mu.Unlock()
		for _, act := range orders {
			_, _ = w.Write(wire.Encode(act))
		}
		_ = http.NewResponseController(w).Flush()
		select {
		case <-more:
		case <-r.Context().Done():
			return
		}
	}
}
