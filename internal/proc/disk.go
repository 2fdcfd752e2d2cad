package proc

import (
	"fmt"
	"math"

	"golang.org/x/sys/unix"
)

// FreeDisk returns the bytes that an ordinary user can still write under path.
func FreeDisk(path string) (uint64, error) {
	var fs unix.Statfs_t
	if err := unix.Statfs(path, &fs); err != nil {
		return 0, fmt.Errorf("cannot measure the free space at %s: %w", path, err)
	}
	if fs.Blocks == 0 {
		return math.MaxUint64, nil // A file system without a size, such as ramfs.
	}
	return fs.Bavail * uint64(fs.Bsize), nil
}
