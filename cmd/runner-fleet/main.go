// Command runner-fleet does for a namespace of runner pods what a pod cannot do
// for itself. "runner-fleet help" lists its commands and settings.
package main

import (
	"os"

	"github.com/runner-init/runner-init/internal/fleet"
)

func main() {
	os.Exit(fleet.Main(os.Args[1:], os.Environ(), os.Stdout, os.Stderr))
}
