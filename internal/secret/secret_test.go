package secret_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/runner-init/runner-init/internal/secret"
)

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	write := func(name, content string) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	if got, err := secret.ReadFile(write("powershell", "\xff\xfea\x00b\x00\r\x00\n\x00")); got != "ab" || err != nil {
		t.Errorf("got %q, %v, want %q", got, err, "ab")
	}
	if _, err := secret.ReadFile("/dev/zero"); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a device gave %v, want a refusal that says what it is", err)
	}
	large := filepath.Join(t.TempDir(), "large")
	if err := os.WriteFile(large, make([]byte, secret.MaxSize+1), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := secret.ReadFile(large); !errors.Is(err, secret.ErrTooLarge) {
		t.Errorf("a large file gave %v, want %v", err, secret.ErrTooLarge)
	}

	pipe := filepath.Join(dir, "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{write("blank", " \n"), pipe, dir, filepath.Join(dir, "ghp_in_the_wrong_place")} {
		if _, err := secret.ReadFile(path); err == nil || strings.Contains(err.Error(), dir) {
			t.Errorf("%s gave %v, want an error without the path", path, err)
		}
	}
}

func TestCheckToken(t *testing.T) {
	for token, valid := range map[string]bool{
		"ghp_abc": true, "ghs_12_eyJh.eyJp-_.c2ln": true,
		"": false, "ghp_a\nbc": false, "Bearer ghp_abc": false, "ghp_ä": false,
	} {
		if err := secret.CheckToken(token); (err == nil) != valid {
			t.Errorf("CheckToken(%q) = %v, want valid = %t", token, err, valid)
		}
	}
}
