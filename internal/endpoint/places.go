// Package endpoint serves a supervisor's routes, and finds them again from
// another process in the same container.
package endpoint

import (
	"fmt"
	"os"
	"path/filepath"
)

const (
	socketName = ".runner-init.sock"
	// recordName holds the last status, for a client that comes after the exit.
	recordName = ".runner-init.exit"
	stopRoute  = "/stop"
	// maxSocketPath is what sockaddr_un holds on every system.
	maxSocketPath = 103
)

// atSocket calls use with a path of the socket in dir that is short enough to bind or dial.
func atSocket[T any](dir string, use func(path string) (T, error)) (T, error) {
	path := filepath.Join(dir, socketName)
	if len(path) <= maxSocketPath {
		return use(path)
	}
	handle, err := os.Open(dir)
	if err != nil {
		var none T
		return none, err
	}
	defer func() { _ = handle.Close() }()
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", handle.Fd(), socketName))
}
