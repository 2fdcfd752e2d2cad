package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Conceal wipes the named variables from /proc/self/environ and the given
// arguments from /proc/self/cmdline, and closes the memory of this process to
// others of the same user. The Go runtime has its own copy of the environment,
// so os.Getenv and os.Args are as before.
func Conceal(variables, arguments []string) error {
	for i, arg := range os.Args {
		os.Args[i] = strings.Clone(arg) // The original is the memory that is about to be wiped.
	}
	memory, err := os.OpenFile("/proc/self/mem", os.O_RDWR, 0)
	closeErr := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	if err != nil {
		return err
	}
	defer func() { _ = memory.Close() }()

	// procfs leaves out fields 48 to 51 of the row, which are these addresses.
	var argStart, argEnd, envStart, envEnd int64
	row, _ := os.ReadFile("/proc/self/stat")
	if fromThird := strings.Fields(string(row[bytes.LastIndexByte(row, ')')+1:])); len(fromThird) > 48-3 {
		_, _ = fmt.Sscan(strings.Join(fromThird[48-3:], " "), &argStart, &argEnd, &envStart, &envEnd) // wipe reports a missing address.
	}
	envErr := wipe(memory, envStart, envEnd, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(variables, name)
	})
	argErr := wipe(memory, argStart, argEnd, func(entry string) bool {
		return slices.Contains(arguments, entry)
	})
	return errors.Join(closeErr, envErr, argErr)
}

// Unseal lets [Conceal] work in a binary that its user cannot read, which starts
// closed even to itself. Until then the process is open to others, so no job may be running.
func Unseal() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0) } // Conceal reports what comes of a failure.

// wipe zeroes the secret ones of the NUL-separated entries from start to end.
func wipe(memory *os.File, start, end int64, isSecret func(string) bool) error {
	if start == 0 || end < start {
		return errors.New("/proc/self/stat does not say where the arguments and the environment are")
	}
	block := make([]byte, end-start)
	if _, err := memory.ReadAt(block, start); err != nil {
		return fmt.Errorf("cannot read own memory: %w", err)
	}
	for entry := range bytes.SplitSeq(block, []byte{0}) {
		if isSecret(string(entry)) {
			clear(entry)
		}
	}
	if _, err := memory.WriteAt(block, start); err != nil {
		return fmt.Errorf("cannot write own memory: %w", err)
	}
	return nil
}
