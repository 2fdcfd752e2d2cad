// Package settings reads the environment into plain values. One table drives
// the parsing, the help and the reference page. An adapter for each foreign
// entrypoint translates its variables, so that nothing else need know them.
package settings

import (
	"cmp"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/registration"
)

// Values is all that the environment says. A setting at fault keeps its default.
type Values struct {
	Registration registration.Config

	AssetsDir      string
	AllowRoot      bool
	OfflineTimeout time.Duration
	GracePeriod    time.Duration
	IdleTimeout    time.Duration
	MaxJobs        int
	MaxRestarts    int
	Deregister     bool
	HooksDir       string
	MinFreeDisk    uint64

	HealthAddr     string
	LogJSON        bool
	LogLevel       hclog.Level
	TerminationLog string

	Extras Extras

	// Hidden lists the variables that no child may have.
	Hidden []string
	// SecretFiles maps each _FILE variable that is set to its path.
	SecretFiles map[string]string
	// Sources maps each setting that was given to the variable that gave it.
	Sources map[Name]string
	// CredentialSource is the variable behind the credentials that won.
	CredentialSource string

	Warnings []string
	Faults   []Fault

	appID        string
	installation registration.Installation
}

// Extras is the behaviour that only a foreign entrypoint's variables can ask for.
type Extras struct {
	StartupDelay time.Duration
	// DockerWait is how long to wait for Docker. Without DockerRequired, the start then goes on.
	DockerWait     time.Duration
	DockerRequired bool
	UpdateCAs      bool
	// JobHooksDir holds job-started.d and job-completed.d.
	JobHooksDir string
	// Groups are joined by a runner that runs as another user.
	Groups []uint32
	// FixOwners gives that user a home or work folder that it cannot write to, with all that is in it.
	FixOwners bool
	// AlwaysClearFiles removes the runner's files at every exit.
	AlwaysClearFiles bool
	// StopAfterSettings ends the run once the settings are logged.
	StopAfterSettings bool
	// DeprecatedCode and LostCode replace two exit codes, for a controller that reads them as orders.
	DeprecatedCode, LostCode *int
}

// Fault is a variable that is wrong.
type Fault struct {
	Setting Name
	// Variable is the name that the user wrote.
	Variable string
	// Problem reads on from the variable's name, and never shows a secret.
	Problem string
}

func (f Fault) String() string { return f.Variable + " " + f.Problem }

// Load reads every setting, and checks the secrets and their files.
func Load(environ []string) Values {
	e := read(environ)
	e.loadCredentials()
	e.warnOfUnknownNames()
	e.warnOfOddValues()
	return e.Values
}

// Peek reads the settings without touching a secret, for commands that only
// need to find the supervisor.
func Peek(environ []string) Values { return read(environ).Values }

func read(environ []string) *environment {
	e := &environment{raw: proc.Environ(environ), given: make(map[Name]givenValue)}
	e.Sources, e.SecretFiles = make(map[Name]string), make(map[string]string)
	e.Hidden = runner.SecretVariables()
	settings := table(&e.Values)
	for _, s := range settings {
		e.offer(s.Name, string(s.Name), e.get(string(s.Name)))
		if s.Secret {
			e.Hidden = append(e.Hidden, string(s.Name))
			e.offerFile(s.Name)
		}
	}
	e.adapt()
	for _, s := range settings {
		e.parse(s)
	}
	e.Registration.Env = append([]string{}, environ...)
	if e.Registration.Home == "" {
		workingDir, _ := os.Getwd()
		e.Registration.Home = cmp.Or(firstRunnerIn(workingDir, officialHome, myoung34Home, legacyHome), officialHome)
	}
	if _, err := os.Stat(kubernetesTerminationLog); err == nil {
		e.TerminationLog = cmp.Or(e.TerminationLog, kubernetesTerminationLog)
	}
	return e
}

const kubernetesTerminationLog = "/dev/termination-log"

func firstRunnerIn(dirs ...string) string {
	for _, dir := range dirs {
		if runner.IsInstalled(dir) {
			return dir
		}
	}
	return ""
}
