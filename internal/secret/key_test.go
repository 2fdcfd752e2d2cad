package secret_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/runner-init/runner-init/internal/secret"
	"github.com/runner-init/runner-init/internal/seeded"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var key = sync.OnceValue(func() *rsa.PrivateKey { return must(rsa.GenerateKey(rand.Reader, 2048)) })

func pemOf(label string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: der}))
}

func pkcs1() string { return pemOf("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key())) }
func pkcs8() string { return pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key()))) }

func TestKeySurvivesEveryWayOfSavingIt(t *testing.T) {
	forms := []string{pkcs1(), pkcs8()}
	seeded.Check(t, 100, func(t *rapid.T) {
		text := rapid.SampledFrom(forms).Draw(t, "form")
		lineEnd := rapid.SampledFrom([]string{"\n", "\r\n", "\r", `\n`, `\r\n`, " ", "", "\n    "}).Draw(t, "line end")
		text = strings.ReplaceAll(text, "\n", lineEnd)
		if rapid.Bool().Draw(t, "base64") {
			text = base64.StdEncoding.EncodeToString([]byte(text))
		}
		quote := rapid.SampledFrom([]string{"", `"`, "'"}).Draw(t, "quote")
		text = rapid.SampledFrom([]string{"", "\ufeff", "  "}).Draw(t, "lead") + quote + text + quote + "\r\n"

		if got, err := secret.ParseKey(text); err != nil || !got.Equal(key()) {
			t.Fatalf("got the error %v, or another key", err)
		}
	})
}

func TestBadKeySaysWhatIsWrong(t *testing.T) {
	whole := pkcs1()
	lines := strings.SplitAfter(whole, "\n")
	edwards := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	for want, text := range map[string]string{
		"cut off":           whole[:len(whole)/2],
		"not a whole RSA":   strings.Replace(whole, lines[3], "", 1),
		"damaged":           strings.Replace(whole, lines[3], "*\n", 1),
		"not a private key": pemOf("RSA PUBLIC KEY", x509.MarshalPKCS1PublicKey(&key().PublicKey)),
		"passphrase":        pemOf("ENCRYPTED PRIVATE KEY", []byte("x")),
		"not an RSA key":    pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(edwards))),
		"not a PEM key":     "my-app.private-key.pem",
	} {
		if _, err := secret.ParseKey(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
	}
}

func FuzzParseKey(f *testing.F) {
	for _, seed := range []string{pkcs1(), pkcs8(), "-----BEGIN", "-----BEGIN PRIVATE KEY----------END", "LS0tLS1CRUdJTg", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := secret.ParseKey(text)
		switch {
		case err == nil && got.Validate() != nil:
			t.Error("accepted a key that is not valid")
		case err != nil && len(text) > 100 && strings.Contains(err.Error(), text[len(text)/2:][:40]):
			t.Errorf("the error shows the key: %v", err)
		}
	})
}
