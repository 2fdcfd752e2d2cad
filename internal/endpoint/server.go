package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/homefs"
)

// answerLimit bounds the wait, at the exit, for a client that does not read its answer.
const answerLimit = 500 * time.Millisecond

// Server serves a handler on a TCP address and on a private Unix socket.
type Server struct {
	// dirs are the places for the socket, best first.
	dirs []homefs.Dir
	// own is the one that has it, if any does.
	own *homefs.Dir
	// public serves the TCP address, and private the socket.
	public, private *http.Server
}

// NewServer returns a server that does not listen yet, and forgets the exit of an earlier one.
func NewServer(home string) *Server {
	s := &Server{dirs: []homefs.Dir{{Path: os.TempDir()}, {Path: home}}, public: newHTTPServer(), private: newHTTPServer()}
	for _, dir := range s.dirs {
		_ = dir.Remove(recordName)
	}
	return s
}

func newHTTPServer() *http.Server {
	clients := new(clients)
	server := &http.Server{
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    16 << 10,
		ConnState:         clients.track,
		ErrorLog:          log.New(io.Discard, "", 0), // It would write to a stderr that may be blocked.
	}
	server.RegisterOnShutdown(clients.closeIdle)
	return server
}

// Handle sets what is served, and what a request for a stop calls. Only the private
// socket takes that request, since the TCP address needs no login. Call Handle before listening.
func (s *Server) Handle(handler http.Handler, stop func(within time.Duration)) {
	mux := http.NewServeMux()
	mux.Handle("/", handler)
	mux.HandleFunc("POST "+stopRoute, func(w http.ResponseWriter, r *http.Request) {
		within, err := time.ParseDuration(r.URL.Query().Get("within"))
		if err != nil || within < 0 {
			http.Error(w, "within must be a duration", http.StatusBadRequest)
			return
		}
		stop(within)
		w.WriteHeader(http.StatusAccepted)
	})
	s.public.Handler, s.private.Handler = handler, mux
}

// Listen serves on a TCP address, and returns the one that it got.
func (s *Server) Listen(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	serve(s.public, listener)
	return listener.Addr().String(), nil
}

// ListenPrivately serves on a socket in the temporary folder or, failing that, in the home.
func (s *Server) ListenPrivately() error {
	var errs []error
	for _, dir := range s.dirs {
		listener, err := listenIn(dir)
		if err == nil {
			s.own = &dir
			serve(s.private, listener)
			return nil
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func listenIn(dir homefs.Dir) (net.Listener, error) {
	if isServed(dir.Path) {
		return nil, fmt.Errorf("another supervisor has the socket in %s", dir.Path)
	}
	_ = dir.Remove(socketName) // Left by one that was killed.
	listener, err := atSocket(dir.Path, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	if err := dir.Chmod(socketName, 0o600); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

func isServed(dir string) bool {
	conn, err := dialIn(context.Background(), dir)
	if err == nil {
		_ = conn.Close()
	}
	return err == nil
}

func serve(server *http.Server, listener net.Listener) {
	go func() { _ = server.Serve(listener) }() // It ends only at Close.
}

// Close leaves the last status for later clients, and lets those that follow
// the status have it first.
func (s *Server) Close(ctx context.Context, last health.Status) {
	record, _ := json.Marshal(last)
	for _, dir := range s.dirs {
		isOurs := s.own != nil && *s.own == dir || s.own == nil && !isServed(dir.Path)
		if isOurs && dir.WriteFile(recordName, record, 0o600) == nil {
			break
		}
	}
	if s.own != nil {
		_ = s.own.Remove(socketName)
	}

	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	// The exit of the process closes whatever is still open after this.
	_, _ = s.private.Shutdown(ctx), s.public.Shutdown(ctx)
}
