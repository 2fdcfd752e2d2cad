// Package trust adds a private certificate authority to what the system trusts.
package trust

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/runner-init/runner-init/internal/tidy"
	"github.com/runner-init/runner-init/internal/userfile"
)

// MaxBundle is many times the size of a system's whole bundle.
const MaxBundle = 8 << 20

// Load returns the certificates of a PEM or DER file as clean PEM. An empty path gives none.
func Load(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	data, err := userfile.Read(os.OpenFile, path, MaxBundle)
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	if _, err := x509.ParseCertificate(data); err == nil {
		return encode(data), nil
	}
	// encoding/pem wants its markers at the very start of a line.
	var rest, bundle []byte
	for line := range strings.FieldsFuncSeq(tidy.Text(data), func(r rune) bool { return r == '\n' || r == '\r' }) {
		rest = append(rest, tidy.Value(line)+"\n"...)
	}
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil {
			bundle = append(bundle, encode(block.Bytes)...)
		}
	}
	if bundle == nil {
		return nil, errors.New("holds no certificate; give a PEM file with the CA's certificate")
	}
	return bundle, nil
}

// Roots returns the system's certificates with more from [Load]. For no more it returns nil, which means the system's.
func Roots(extra []byte) *x509.CertPool {
	if extra == nil {
		return nil
	}
	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool() // An image may have none.
	}
	roots.AppendCertsFromPEM(extra)
	return roots
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}
