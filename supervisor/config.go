package supervisor

import (
	"io"
	"time"

	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/settings"
	"github.com/runner-init/runner-init/registration"
)

// Config is what a supervisor does. Start from [ConfigFromEnv] or
// [DefaultConfig]: a field means what its setting means, so zero is "off" or
// "no limit" and not the default.
type Config struct {
	// Config describes the runner. Its Env, less the hidden variables, is what
	// hooks and jobs get. Its Logger is the supervisor's too, and must not block.
	registration.Config

	// AssetsDir holds a runner to copy into a home that has none, or an older one.
	AssetsDir string
	// AllowRoot lets jobs run as root.
	AllowRoot bool
	// HooksDir holds pre-start.d and post-stop.d.
	HooksDir string
	// MinFreeDisk is how many bytes the work folder must have free before each registration.
	MinFreeDisk uint64

	// OfflineTimeout is how long the listener may go without a heartbeat. Zero disables the watchdog.
	OfflineTimeout time.Duration
	// GracePeriod is the time from a stop to the return of Run, at the most. A job gets all but 20 seconds of it.
	GracePeriod time.Duration
	// IdleTimeout stops a runner that has gone this long without a job. Zero never does.
	IdleTimeout time.Duration
	// MaxJobs is how many jobs an ephemeral runner serves, each under a new
	// registration. Zero is no limit. Any number but 1 needs an App or a PAT.
	MaxJobs int
	// MaxRestarts is how many recoveries in a row are allowed.
	MaxRestarts int
	// Deregister removes the registration at the exit.
	Deregister bool

	// HiddenEnv names variables that no hook, listener or job may have, besides
	// runner-init's own secrets. [Main] also wipes them from /proc/self/environ;
	// os.Getenv still has them, so that a [registration.Secret] can use them later.
	HiddenEnv []string
	// Stdout and Stderr get the output of the listener and the hooks, each on a
	// goroutine of its own. Nil discards. What they do not take within a few seconds is dropped.
	Stdout, Stderr io.Writer
	// OnEvent is called in order, on a goroutine of its own, and holds nothing up.
	// If it falls 256 events behind, the oldest are dropped.
	OnEvent func(Event)

	// read is what the environment said. It is nil in a Config that was made from nothing.
	read *settings.Values
}

// DefaultConfig returns the config of an empty environment. Its Env is nil, so
// jobs get the environment of this process.
func DefaultConfig() Config {
	config := configOf(settings.Load(nil))
	config.Env = nil
	return config
}

// ConfigFromEnv reads runner-init's settings from NAME=value entries, such as
// those of os.Environ. The error is an [*Error] that names every variable with a
// wrong value. What is missing is left for [New] to find, so that it can be
// filled in first.
func ConfigFromEnv(environ []string) (Config, error) {
	values := settings.Load(environ)
	if len(values.Faults) > 0 {
		return Config{}, invalidConfig(values.Faults)
	}
	return configOf(values), nil
}

func configOf(v settings.Values) Config {
	v.Registration.Env = proc.Environ(v.Registration.Env).Without(v.Hidden...)
	return Config{
		Config:         v.Registration,
		AssetsDir:      v.AssetsDir,
		AllowRoot:      v.AllowRoot,
		HooksDir:       v.HooksDir,
		MinFreeDisk:    v.MinFreeDisk,
		OfflineTimeout: v.OfflineTimeout,
		GracePeriod:    v.GracePeriod,
		IdleTimeout:    v.IdleTimeout,
		MaxJobs:        v.MaxJobs,
		MaxRestarts:    v.MaxRestarts,
		Deregister:     v.Deregister,
		read:           &v,
	}
}
