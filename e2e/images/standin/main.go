// Standin lays out the stand-in runner in DIR/home, for the Dockerfile beside it.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"

	"github.com/runner-init/runner-init/e2e/sim"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: standin DIR")
	}
	dir := os.Args[1]
	standIn, err := sim.BuildStandIn(context.Background(), dir)
	if err != nil {
		log.Fatal(err)
	}
	if err := standIn.Install(filepath.Join(dir, "home"), sim.Version, ""); err != nil {
		log.Fatal(err)
	}
}
