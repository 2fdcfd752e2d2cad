package proc

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Environ is an environment as NAME=value entries. Its methods return copies.
type Environ []string

// Get returns the value of the first of the names that has one.
func (e Environ) Get(names ...string) string {
	for _, name := range names {
		value := ""
		for _, entry := range e {
			if v, ok := strings.CutPrefix(entry, name+"="); ok {
				value = v // The last entry wins, as it does for a child.
			}
		}
		if value != "" {
			return value
		}
	}
	return ""
}

// With returns the environment with name set to value.
func (e Environ) With(name, value string) Environ {
	return append(e.Without(name), name+"="+value)
}

// Without returns the environment with the named variables left out.
func (e Environ) Without(names ...string) Environ {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(names, name)
	})
}

// LookPath finds a program on this environment's PATH.
func (e Environ) LookPath(program string) (string, bool) {
	for _, dir := range filepath.SplitList(e.Get("PATH")) {
		if path := filepath.Join(dir, program); filepath.IsAbs(path) && IsExecutable(path) {
			return path, true
		}
	}
	return "", false
}

// IsExecutable reports whether path is a file that is marked executable.
func IsExecutable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o111 != 0
}
