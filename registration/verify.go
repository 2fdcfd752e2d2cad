package registration

import (
	"cmp"
	"fmt"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/runner/identity"
)

// Runner is a registered runner.
type Runner struct {
	ID   int64
	Name string
	// URL, Labels and Group are empty where they are not known.
	URL       string
	Labels    []string
	Group     string
	Ephemeral bool
	// Reused means that the registration was already in the home.
	Reused bool
}

// Verify checks that the runner's three files in home exist, parse and name a
// runner, whether "configure" or a JIT config made them. It makes no call. The
// error is an [*Error] of kind [InvalidFiles].
func Verify(home string) (Runner, error) {
	_, settings, err := identity.Place{Dir: homefs.Dir{Path: home}}.Verify()
	if err != nil {
		return Runner{}, invalidFiles(home, err)
	}
	return runnerOf(settings), nil
}

func invalidFiles(home string, problem error) *Error {
	return &Error{
		Kind: InvalidFiles, Input: InputCredentials,
		Err:    fmt.Errorf("the registration in %s is unusable: %w", home, problem),
		Advice: "Give credentials, so that the runner can be registered anew",
	}
}

func runnerOf(s identity.Settings) Runner {
	return Runner{ID: s.ID, Name: s.Name, URL: s.URL, Group: s.Group, Ephemeral: s.Ephemeral}
}

// describe adds what the config knows of a runner that was registered by it.
func (r *Registrar) describe(settings identity.Settings) Runner {
	runner := runnerOf(settings)
	runner.URL = r.config.Target.String()
	runner.Labels = r.config.allLabels()
	runner.Group = cmp.Or(runner.Group, r.config.Group)
	return runner
}
