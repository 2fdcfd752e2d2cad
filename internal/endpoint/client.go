package endpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/homefs"
)

// Client asks a supervisor for its routes. It never goes through a proxy.
type Client struct {
	base      string
	transport *http.Transport
	// dirs is where a supervisor in this container leaves its socket and its last status.
	dirs []string
	// Where says which supervisor this is, for messages.
	Where string
}

// Local returns a client of the supervisor in this container. Without a TCP
// address it uses the private socket, and so cannot reach a neighbour that
// shares the host's network.
func Local(address, home string) *Client {
	// A supervisor uses the home only if it could not have the temporary folder, so that comes first here.
	c := &Client{transport: new(http.Transport), dirs: []string{home, os.TempDir()}}
	if host, port, err := net.SplitHostPort(address); err == nil && port != "0" {
		if ip := net.ParseIP(host); host == "" || ip != nil && ip.IsUnspecified() {
			host = "127.0.0.1"
		}
		c.Where = net.JoinHostPort(host, port)
		c.base = "http://" + c.Where
		return c
	}
	c.base, c.Where = "http://runner-init", "the socket in "+os.TempDir()+" or "+home
	c.transport.DialContext = func(ctx context.Context, _, _ string) (conn net.Conn, err error) {
		for _, dir := range c.dirs {
			if conn, err = dialIn(ctx, dir); err == nil {
				break
			}
		}
		return conn, err
	}
	return c
}

func dialIn(ctx context.Context, dir string) (net.Conn, error) {
	return atSocket(dir, func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) })
}

// Remote returns a client of the supervisor at an address, which may name one of its routes.
func Remote(address string) (*Client, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("--url must be an address such as http://HOST:9477")
	}
	path := strings.TrimRight(u.Path, "/")
	for _, route := range []string{"/readyz", "/livez", "/healthz", "/status"} {
		path = strings.TrimSuffix(path, route)
	}
	return &Client{base: u.Scheme + "://" + u.Host + path, transport: new(http.Transport), Where: u.Host}, nil
}

// Get requests a route. The caller closes the body.
func (c *Client) Get(ctx context.Context, route string) (*http.Response, error) {
	return c.do(ctx, http.MethodGet, route)
}

// Stop asks for a stop that takes at most the given time, or the whole grace period for 0.
func (c *Client) Stop(ctx context.Context, within time.Duration) error {
	response, err := c.do(ctx, http.MethodPost, stopRoute+"?within="+url.QueryEscape(within.String()))
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		return fmt.Errorf("the supervisor at %s answered %s", c.Where, response.Status)
	}
	return nil
}

func (c *Client) do(ctx context.Context, method, route string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+route, nil)
	if err != nil {
		return nil, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("no supervisor answers at %s: %w", c.Where, err)
	}
	return response, nil
}

// LastStatus returns the status with which a supervisor in this container has exited, if one has.
func (c *Client) LastStatus() (status health.Status, found bool) {
	for _, dir := range c.dirs {
		record, err := homefs.Dir{Path: dir}.ReadFile(recordName)
		if err == nil && json.Unmarshal(record, &status) == nil && status.Exit != nil {
			return status, true
		}
	}
	return health.Status{}, false
}

// Vanished reports whether a supervisor has left its socket behind, as a killed one does.
func (c *Client) Vanished() bool {
	for _, dir := range c.dirs {
		if _, err := os.Lstat(homefs.Dir{Path: dir}.Join(socketName)); err == nil {
			return !isServed(dir)
		}
	}
	return false
}
