// Package proc starts, signals and reaps processes, and holds every call that
// only Linux has. On other systems it compiles, and those calls fail.
package proc
