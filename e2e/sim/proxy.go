package sim

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
)

// ProxyURL returns a forward proxy that answers for every host as this GitHub,
// with certificates from [GitHub.CA]. It never dials out, so a client that uses
// it can be given the real github.com.
func (g *GitHub) ProxyURL() string { return g.controlURL }

type proxiedKey struct{}

func (g *GitHub) serveProxy(w http.ResponseWriter, r *http.Request) {
	g.mu.Lock()
	refusing := g.service == nil
	g.mu.Unlock()
	switch {
	case refusing:
		http.Error(w, "connection refused", http.StatusBadGateway)
	case r.Method == http.MethodConnect:
		g.serveTunnel(w, r)
	default:
		g.serveAPI(w, r.WithContext(context.WithValue(r.Context(), proxiedKey{}, true)))
	}
}

func (g *GitHub) serveTunnel(w http.ResponseWriter, r *http.Request) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	context.AfterFunc(g.lifetime, func() { _ = conn.Close() })
	_, _ = io.WriteString(conn, "HTTP/1.1 200 Connection established\r\n\r\n")
	secured := tls.Server(conn, g.ca.serverConfig(r.URL.Hostname()))
	g.serve(&tunnel{conn: secured, addr: conn.LocalAddr()}, http.HandlerFunc(g.serveProxy))
}

// tunnel is a listener with one connection to give.
type tunnel struct {
	conn net.Conn
	addr net.Addr
}

func (t *tunnel) Accept() (net.Conn, error) {
	conn := t.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	t.conn = nil
	return conn, nil
}

func (t *tunnel) Close() error   { return nil }
func (t *tunnel) Addr() net.Addr { return t.addr }
