package fleetapi

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

// maxAnswer is many times the size of the largest.
const maxAnswer = 1 << 20

// ParseURL reads the address of a fleet. Its error continues a sentence that names the setting.
func ParseURL(text string) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(strings.TrimRight(text, "/"))
	if err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http" || u.User != nil || u.RawQuery != "" {
		return nil, errors.New("is not a plain web address; use one such as https://runner-fleet:9479")
	} else if u.Scheme == "http" && !IsLoopback(u.Hostname()) {
		return nil, errors.New("must start with https, except on loopback")
	}
	return u, nil
}

// IsLoopback reports whether calls to a host may go without TLS.
func IsLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Client calls one fleet. It uses no proxy, because the fleet knows a pod by its IP, and follows no redirect.
type Client struct {
	base      *url.URL
	transport *http.Transport
}

// NewClient returns a client that trusts the CAs in PEM or, with none, the system's.
func NewClient(base *url.URL, cas []byte) *Client {
	config := new(tls.Config)
	if cas != nil {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM(cas)
	}
	return &Client{base, &http.Transport{TLSClientConfig: config, MaxResponseHeaderBytes: 16 << 10}}
}

// Close frees the connection that earlier calls have left.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// TimeLeft returns how soon the caller's pod will be killed, if it is being deleted.
func (c *Client) TimeLeft(ctx context.Context) (left time.Duration, isDeleted bool, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base.String()+DeadlinePath, nil)
	if err != nil {
		return 0, false, err
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return 0, false, err
	}
	defer func() { _ = response.Body.Close() }()
	var deadline Deadline
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&deadline) != nil {
		return 0, false, fmt.Errorf("what answers at %s with HTTP %d is not runner-fleet's API", c.base.Host, response.StatusCode)
	} else if deadline.SecondsLeft == nil {
		return 0, false, nil
	}
	return time.Duration(*deadline.SecondsLeft * float64(time.Second)), true, nil
}
