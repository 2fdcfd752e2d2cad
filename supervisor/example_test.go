package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/runner-init/runner-init/registration"
	"github.com/runner-init/runner-init/supervisor"
)

// A custom runner image is runner-init with a source of its own for the token.
func ExampleMain() {
	supervisor.Main(func(config *supervisor.Config) error {
		config.Credentials = registration.PAT(registration.FileSecret("/vault/secrets/github"))
		config.HiddenEnv = append(config.HiddenEnv, "VAULT_TOKEN")
		return nil
	})
}

func ExampleConfigFromEnv() {
	_, err := supervisor.ConfigFromEnv([]string{"RUNNER_EPHEMERAL=maybe", "RUNNER_TOKEN=ghp_example"})

	if failure, ok := errors.AsType[*supervisor.Error](err); ok {
		fmt.Println(failure.ExitCode(), failure.Reason)
		fmt.Println(failure.Err)
	}
	// Output:
	// 10 invalid_config
	// RUNNER_EPHEMERAL is "maybe", but must be true or false. RUNNER_TOKEN holds a personal access token, not a registration token; give it as GITHUB_PAT
}

// The home of this example has no runner in it, so it ends early.
func ExampleSupervisor_Run() {
	config := supervisor.DefaultConfig()
	config.Home = "/nonexistent"
	config.Target, _ = registration.ParseTarget("github.com/acme/app")
	config.Credentials = registration.PAT(registration.StaticSecret("ghp_example"))
	config.Stdout, config.Stderr = os.Stdout, os.Stderr
	config.HooksDir = ""
	config.OnEvent = func(event supervisor.Event) { fmt.Println(event.Kind, event.Status.State) }

	s, err := supervisor.New(config)
	if err == nil {
		err = s.Run(context.Background())
	}

	if failure, ok := errors.AsType[*supervisor.Error](err); ok {
		fmt.Println(failure.ExitCode(), failure.Reason)
	}
	// Output:
	// state_changed preparing
	// state_changed stopped
	// 11 preflight_failed
}
