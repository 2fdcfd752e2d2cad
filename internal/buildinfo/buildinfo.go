// Package buildinfo tells which version of runner-init is running.
package buildinfo

import "runtime/debug"

const module = "github.com/runner-init/runner-init"

// version is stamped in by the linker.
var version string

// Version returns the stamped version or, after "go install" and inside an
// importer's program, the version of the module.
func Version() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(info.Deps, &info.Main) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
