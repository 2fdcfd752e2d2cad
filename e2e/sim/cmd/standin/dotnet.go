//go:build linux

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// This file words errors as .NET does.

const requestTimeout = 100 * time.Second

func statusName(status int) string { return strings.ReplaceAll(http.StatusText(status), " ", "") }

func networkMessage(err error) string {
	if dial, ok := errors.AsType[*net.OpError](err); ok && errors.Is(err, syscall.ECONNREFUSED) {
		return fmt.Sprintf("Connection refused (%s)", dial.Addr)
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "The SSL connection could not be established, see inner exception."
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "The request was canceled due to the configured HttpClient.Timeout of 100 seconds elapsing."
	}
	return "An error occurred while sending the request."
}

// exception returns the type and the message of a request that got no answer.
func exception(err error) string {
	switch {
	case errors.Is(err, context.Canceled):
		return "System.Threading.Tasks.TaskCanceledException: The operation was canceled."
	case errors.Is(err, context.DeadlineExceeded):
		return "System.TimeoutException: The HTTP request timed out after 00:01:40."
	default:
		return "System.Net.Http.HttpRequestException: " + networkMessage(err)
	}
}

// legacyMessage words a failure as the legacy client does: in the server's words, with no status.
func legacyMessage(got reply) string {
	if got.err != nil {
		return networkMessage(got.err)
	}
	return cmp.Or(parse[wire.Refusal](got.body).Message, statusName(got.status))
}

// fileException returns the type and the message of a file system error.
func fileException(err error) (kind, message string) {
	failed, ok := errors.AsType[*fs.PathError](err)
	switch {
	case !ok:
		return "System.IO.IOException", err.Error()
	case errors.Is(err, fs.ErrPermission):
		return "System.UnauthorizedAccessException", fmt.Sprintf("Access to the path '%s' is denied.", failed.Path)
	default:
		cause := failed.Err.Error()
		return "System.IO.IOException", fmt.Sprintf("%s%s : '%s'", strings.ToUpper(cause[:1]), cause[1:], failed.Path)
	}
}

func unhandled(kind, message string) {
	writeLine(os.Stderr, "Unhandled exception. "+kind+": "+message+"\n   at GitHub.Runner.Listener.Program.Main(String[] args)")
	raise(syscall.SIGABRT)
}
