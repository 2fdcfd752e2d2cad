package registration_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/runner-init/runner-init/registration"
)

// This one needs GitHub, so it is compiled but not run.
func ExampleRegistrar() {
	target, err := registration.ParseTarget("https://github.com/acme")
	if err != nil {
		log.Fatal(err)
	}
	registrar, err := registration.New(registration.Config{
		Home:        "/home/runner",
		Target:      target,
		Credentials: registration.App("12345", registration.FileSecret("/run/secrets/app.pem"), registration.Installation{}),
		Labels:      []string{"gpu"},
		Ephemeral:   true,
	})
	if err != nil {
		log.Fatal(err)
	}
	// Even a failed registration may have made a runner.
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
		defer cancel()
		if err := registrar.Remove(ctx); err != nil {
			log.Print(err)
		}
	}()

	runner, err := registrar.Register(context.Background())
	if err != nil {
		log.Print(err)
		return
	}
	log.Printf("%s is ready for bin/Runner.Listener run", runner.Name)
}

func ExampleParseTarget() {
	target, _ := registration.ParseTarget("GitHub.com/organizations/acme/settings/actions/runners")
	fmt.Println(target, target.Scope(), target.APIURL())
	// Output: https://github.com/acme organization https://api.github.com/
}

func ExamplePermanent() {
	fromVault := func(context.Context) (string, error) {
		return "", registration.Permanent(errors.New("permission denied"))
	}
	registrar, _ := registration.New(registration.Config{Home: "/nonexistent", Credentials: registration.JIT(fromVault)})

	_, err := registrar.Register(context.Background())

	if failure, ok := errors.AsType[*registration.Error](err); ok {
		fmt.Printf("%s: %v\n", failure.Kind, failure.Err)
	}
	// Output: rejected: cannot get the JIT config secret: permission denied
}

func ExampleVerify() {
	_, err := registration.Verify("/nonexistent")
	fmt.Println(errors.Unwrap(err))
	// Output: the registration in /nonexistent is unusable: .runner and the other files are missing
}
