// Command program stands for somebody else's module. It supervises a runner with
// a credential source of its own, and fails if a goroutine outlives Run.
package main

import (
	"context"
	"log"
	"os"

	"go.uber.org/goleak"

	"github.com/runner-init/runner-init/registration"
	"github.com/runner-init/runner-init/supervisor"
)

func main() {
	config, err := supervisor.ConfigFromEnv(os.Environ())
	if err != nil {
		log.Fatal(err)
	}
	config.Credentials = registration.PAT(func(context.Context) (string, error) { return os.Getenv("BROKER_TOKEN"), nil })
	config.HiddenEnv = []string{"BROKER_TOKEN"}
	config.Stdout, config.Stderr = os.Stdout, os.Stderr
	config.OnEvent = func(supervisor.Event) {}

	runner, err := supervisor.New(config)
	if err != nil {
		log.Fatal(err)
	}
	if err := runner.Run(context.Background()); err != nil {
		log.Fatal(err)
	}
	if err := goleak.Find(); err != nil {
		log.Fatal(err)
	}
}
