// Package registration registers a self-hosted runner with GitHub, checks the
// files that result, and removes the runner again.
//
// A [Registrar] retries what can pass and gives up at once on what cannot. It
// keeps to rate limits, settles name conflicts without evicting a live runner,
// and remembers every runner that it may have made, so that [Registrar.Remove]
// leaves none behind. Its failures are of type [*Error].
//
// The package reads no settings and starts no listener, so it serves any
// program that provisions runners.
package registration
