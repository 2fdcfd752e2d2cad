// Package supervisor runs a GitHub Actions self-hosted runner: it registers the
// runner, verifies its files, launches and watches the listener, drains it at a
// stop, and ends with a true exit code.
//
// [Main] is the whole runner-init program, for a custom runner image. [New] and
// [Supervisor.Run] embed the supervisor in a program that has other work too:
// they never exit, handle no signal and keep no global state.
package supervisor
