//go:build linux

package main

import (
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
