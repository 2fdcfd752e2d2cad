package sim

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"os"
	"syscall"
)

// RefuseConnections closes the API's port and every open connection to it.
func (g *GitHub) RefuseConnections() {
	defer g.change()()
	if g.service != nil {
		_ = g.service.Close()
		_ = g.port.listener.Close() // the server may not have taken it over yet
		g.service = nil
	}
}

// AcceptConnections ends [GitHub.RefuseConnections].
func (g *GitHub) AcceptConnections() error {
	defer g.change()()
	if g.service != nil {
		return nil
	}
	listener, err := net.Listen("tcp4", g.port.addr.String())
	if err != nil {
		return err
	}
	if g.options.TLS {
		listener = tls.NewListener(listener, g.ca.serverConfig(g.port.addr.Addr().String()))
	}
	g.port.listener = listener
	g.service = g.serve(listener, http.HandlerFunc(g.serveAPI))
	return nil
}

// reservedPort is a socket that is bound but never listens. It keeps parallel
// tests from being given the port while connections to it are refused.
type reservedPort struct {
	*os.File
	addr     netip.AddrPort
	listener net.Listener
}

func reservePort(address string) (*reservedPort, error) {
	addr, err := netip.ParseAddrPort(address)
	if err != nil || !addr.Addr().Is4() {
		return nil, errors.New("want an IPv4 address and a port")
	}
	syscall.ForkLock.RLock()
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(fd)
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), address)
	err = errors.Join(
		syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1),
		syscall.Bind(fd, &syscall.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}),
	)
	name, nameErr := syscall.Getsockname(fd)
	bound, ok := name.(*syscall.SockaddrInet4)
	if err != nil || !ok {
		return nil, errors.Join(err, nameErr, file.Close())
	}
	return &reservedPort{File: file, addr: netip.AddrPortFrom(addr.Addr(), uint16(bound.Port))}, nil
}
