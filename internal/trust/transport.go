package trust

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
)

// Transport trusts the system's CAs and some extra ones.
//
// Loading all of the system's takes longer than the rest of a start, since Go
// reads each CA from the bundle, and then twice more from the bundle's folder.
// So the bundle is tried alone, and the rest only for a server that it fails.
type Transport struct {
	bundled, complete stage
	needsAll          atomic.Bool
}

// stage loads its CAs at its first request, since a pre-start step may still add to them.
type stage struct {
	transport *http.Transport
	loadCAs   func()
}

// NewTransport returns a transport that is set up like base, except for its TLS.
func NewTransport(base *http.Transport, extra []byte) *Transport {
	stageOf := func(system func() *x509.CertPool) stage {
		transport := base.Clone()
		transport.TLSClientConfig = new(tls.Config)
		return stage{transport, sync.OnceFunc(func() {
			pool := system()
			pool.AppendCertsFromPEM(extra)
			transport.TLSClientConfig.RootCAs = pool
		})}
	}
	return &Transport{bundled: stageOf(bundledCAs), complete: stageOf(systemCAs)}
}

// bundledCAs reads the file that crypto/x509 reads first.
func bundledCAs() *x509.CertPool {
	pool := x509.NewCertPool()
	bundle, _ := os.ReadFile(cmp.Or(os.Getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt"))
	pool.AppendCertsFromPEM(bundle)
	return pool
}

func systemCAs() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		return x509.NewCertPool()
	}
	return pool
}

// RoundTrip may repeat any request, since none is sent to a server that fails verification.
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.needsAll.Load() {
		return t.complete.roundTrip(request)
	}
	answer, err := t.bundled.roundTrip(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); !untrusted {
		return answer, err
	}
	t.needsAll.Store(true)
	again := request.Clone(request.Context())
	if request.GetBody != nil {
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return t.complete.roundTrip(again)
}

// CloseIdleConnections does as [http.Transport.CloseIdleConnections].
func (t *Transport) CloseIdleConnections() {
	t.bundled.transport.CloseIdleConnections()
	t.complete.transport.CloseIdleConnections()
}

func (s stage) roundTrip(request *http.Request) (*http.Response, error) {
	s.loadCAs()
	return s.transport.RoundTrip(request)
}
