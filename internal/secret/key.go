package secret

import (
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"strings"

	"github.com/runner-init/runner-init/internal/tidy"
)

const (
	pemDashes = "-----"
	pemBegin  = pemDashes + "BEGIN"
	pemEnd    = pemDashes + "END"
)

// ParseKey reads an RSA private key in PKCS#1 or PKCS#8 PEM. Secret stores
// fold, escape and encode line breaks, so only the markers and the base64
// between them count.
func ParseKey(text string) (*rsa.PrivateKey, error) {
	der, err := keyBytes(tidy.Value(text))
	if err != nil {
		return nil, err
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	parsed, err := x509.ParsePKCS8PrivateKey(der)
	if err != nil {
		return nil, errors.New("is not a whole RSA private key; give the .pem file from the App's settings page")
	}
	key, ok := parsed.(*rsa.PrivateKey)
	if !ok {
		return nil, errors.New("is not an RSA key; give the .pem file from the App's settings page")
	}
	return key, nil
}

func keyBytes(text string) ([]byte, error) {
	if !strings.Contains(text, pemBegin) {
		decoded, err := tidy.Base64(text)
		if err != nil {
			return nil, errors.New("is not a PEM key; give the content of the .pem file from the App's settings page")
		}
		if text = tidy.Text(decoded); !strings.Contains(text, pemBegin) {
			return decoded, nil // The body of a PEM file without its markers.
		}
	}
	_, block, _ := strings.Cut(text, pemBegin)
	label, rest, _ := strings.Cut(block, pemDashes)
	body, _, complete := strings.Cut(rest, pemEnd)
	switch {
	case strings.Contains(block, "ENCRYPTED"):
		return nil, errors.New("is protected by a passphrase; give the key without one")
	case !strings.Contains(label, "PRIVATE"):
		return nil, errors.New("is not a private key; give the .pem file from the App's settings page")
	case !complete:
		return nil, errors.New("is cut off before its END line; give the whole .pem file")
	}
	der, err := tidy.Base64(body)
	if err != nil {
		return nil, errors.New("is damaged between its BEGIN and END lines; copy the .pem file again")
	}
	return der, nil
}
