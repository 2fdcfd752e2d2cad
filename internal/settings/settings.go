// Package settings reads the environment into plain values, and acts on none.
// One table drives the parsing, the help and the reference page. An adapter for
// each foreign entrypoint translates its variables, so nothing else knows them.
//
// To add a setting, give it a field in [Options] and a row in the table.
package settings

import (
	"cmp"
	"net/url"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
)

// Values is all that the environment says. A setting at fault keeps its default.
// The fields outside [Options] go into the public supervisor.Config, where a program can change them.
type Values struct {
	// Targets has each address that was given, the native one first. They must agree.
	Targets                       []Target
	APIURL, Method                string
	JITConfig, AppKey, PAT, Token Secret
	AppID, AppAccount             string
	InstallationID                int64
	FleetTokenFile                string

	Name, DefaultName, Labels, Group          string
	NoDefaultLabels, Ephemeral, DisableUpdate bool

	Home, AssetsDir, WorkDir, BackupDir, HooksDir, CAFile, User string
	// FindAssets makes the image's own runner the default of AssetsDir.
	FindAssets bool
	// WorkRoot replaces WorkDir with the folder below it that has the runner's name.
	WorkRoot string

	RegisterTimeout, AttemptTimeout, OfflineTimeout, GracePeriod, IdleTimeout time.Duration
	MaxJobs, MaxRestarts                                                      int
	AllowRoot, Deregister                                                     bool
	MinFreeDisk                                                               uint64

	Options
	Faults []Fault
}

// Options are the values that reach the code that uses them unchanged.
type Options struct {
	HealthAddr     string
	LogJSON        bool
	LogLevel       hclog.Level
	TerminationLog string
	// FleetURL is nil without a fleet.
	FleetURL    *url.URL
	FleetCAFile string

	JobNotices  bool
	MemoryGuard Guard
	// OTLPEndpoint is the whole URL for traces.
	OTLPEndpoint string
	OTLPHeaders  Secret

	StartupDelay time.Duration
	// DockerWait is how long to wait for Docker. Without DockerRequired, the start then goes on.
	DockerWait     time.Duration
	DockerRequired bool
	// DockerStart starts a Daemon, unless one answers.
	DockerStart bool
	Daemon      Daemon
	UpdateCAs   bool
	// JobHooksDir holds job-started.d and job-completed.d.
	JobHooksDir string
	// Groups are joined by a runner that runs as another user.
	Groups []uint32
	// FixOwners gives that user a home or work folder that it cannot write to, with all that is in it.
	FixOwners bool
	// TakeHomeWithSudo makes all in the home the runner's own, if it is not root and has sudo.
	TakeHomeWithSudo bool
	// RunnerAssetsOnly copies only the runner's own entries out of a user's home directory.
	RunnerAssetsOnly bool
	// EnvironmentFile holds variables for jobs, which beat the container's.
	EnvironmentFile string
	// ToolCacheVariable names [ToolCache] for jobs, if that exists and the variable is not set.
	ToolCacheVariable string
	// HomeOnPath adds the runner's home to the PATH of jobs, and lets the runner's scripts run as root.
	HomeOnPath bool
	// CommandShell runs a container command that is not ours, which is then a script.
	CommandShell string
	// RegisterForCommand registers the runner before such a command, and removes it afterwards.
	RegisterForCommand bool
	// AlwaysClearFiles removes the runner's files at every exit.
	AlwaysClearFiles bool
	// ReplaceBusy takes the runner's name from a dead runner that still counts as busy.
	ReplaceBusy bool
	// StopAfterSettings ends the run once the settings are logged.
	StopAfterSettings bool
	// DeprecatedCode and LostCode replace two exit codes, for a controller that acts on them.
	DeprecatedCode, LostCode *int
	// LostCodeNeedsContact limits LostCode to a runner that has listened.
	LostCodeNeedsContact bool

	// Hidden lists the variables that no child may have.
	Hidden []string
	// SecretFiles maps each _FILE variable that is set to its path.
	SecretFiles map[string]string
	// Sources maps each setting that was given to the variable that gave it.
	Sources  map[Name]string
	Warnings []string
}

// Variable returns the name under which the user gave a setting.
func (o Options) Variable(setting Name) string { return cmp.Or(o.Sources[setting], string(setting)) }

// Target is the address of a repository, an organization or an enterprise, and the variable that gave it.
type Target struct{ Variable, Address string }

// Secret is a credential, or the path of the file that holds it. The zero value is none.
type Secret struct{ Value, Path string }

// Fault is a variable that is wrong.
type Fault struct {
	Setting Name
	// Variable is the name that the user wrote.
	Variable string
	// Problem continues the sentence that the variable's name starts, and never shows a secret.
	Problem string
}

func (f Fault) String() string { return f.Variable + " " + f.Problem }

// ToolCache is where the images of legacy ARC and of myoung34 keep the tools that actions install.
const ToolCache = "/opt/hostedtoolcache"

const kubernetesTerminationLog = "/dev/termination-log"

// Load reads every setting from NAME=value entries. It opens no secret's file: see [Values.SecretFaults].
func Load(environ []string) Values {
	e := newEnvironment(environ)
	settings := table(&e.Values)
	e.offerAll(settings)
	e.adapt()
	for _, s := range settings {
		e.parse(s)
	}
	if _, err := os.Stat(kubernetesTerminationLog); err == nil {
		e.TerminationLog = cmp.Or(e.TerminationLog, kubernetesTerminationLog)
	}
	if e.Method == "jit" && e.has(Ephemeral) && !e.Ephemeral && !isAtFault(e.Faults, Ephemeral) {
		e.fault(Method, e.Sources[Method], "is jit, which makes a runner ephemeral, but "+e.Sources[Ephemeral]+" is off; leave one of them out")
	}
	e.warnOfUnknownNames("RUNNER_INIT_", settings)
	return e.Values
}
