// Package cue is what the benchmarks and their puppet say to each other, as JSON on a Unix socket.
package cue

import "time"

// SocketVariable names the socket that every puppet connects to.
const SocketVariable = "PUPPET_SOCKET"

// Order is one thing for a puppet to do, in field order. It is answered with a [Report].
type Order struct {
	Linger  time.Duration // how long to take over a later SIGTERM
	Remove  []string      // files in the working directory
	Zombies int           // children to leave dead and unreaped
	Stdout  string
	Repeat  int // how many more times to write Stdout
	Stderr  string
	Worker  bool // run a second puppet as Runner.Worker, to its end
	Exit    *int
}

// Report says when something happened, by the puppet's own clock. One is also
// sent at the start, and before an exit on SIGTERM.
type Report struct {
	At      time.Time // just before the order's output, or its exit
	Args    []string  // at the start
	Zombies []int
}
