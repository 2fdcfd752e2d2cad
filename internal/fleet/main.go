package fleet

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr/funcr"
	"github.com/hashicorp/go-hclog"
	"k8s.io/klog/v2"

	"github.com/runner-init/runner-init/internal/buildinfo"
	"github.com/runner-init/runner-init/internal/cli"
	"github.com/runner-init/runner-init/internal/settings"
	"github.com/runner-init/runner-init/internal/tidy"
)

// The exit codes. Those that runner-init has too mean the same there.
const (
	failed        = 1
	misused       = 2
	invalidConfig = 10
)

func manual() cli.Manual {
	return cli.Manual{
		Program: component,
		Purpose: "protects, counts and cleans up after a namespace of runner-init pods.",
		Usages: []cli.Usage{
			{Synopsis: "run", Meaning: "Look after the pods. This is the default. The log is JSON, on stderr."},
			{Synopsis: "check", Meaning: "Try the settings, the cluster, the permissions, the pods and GitHub, and change nothing."},
			{Synopsis: "status", Meaning: "Print a table of the pods, their states and their jobs."},
			{
				Synopsis: "prune --name-prefix P [--offline-for 10m] [--dry-run]",
				Meaning:  "Remove the runners whose names start with P, and that are offline and not busy at two looks that far apart. It needs no cluster.",
			},
			{Synopsis: "version", Meaning: "Print the version."},
			{Synopsis: "help", Meaning: "Print the commands, the settings and the exit codes."},
		},
		Settings: settings.FleetTable(),
		ExitCodes: []cli.ExitCode{
			{Code: failed, Reason: "failed", Meaning: "The command could not do all its work, and says why."},
			{Code: invalidConfig, Reason: "invalid_config", Meaning: "Settings are missing or wrong, or there is no cluster to find."},
		},
	}
}

// invocation is a parsed command line.
type invocation struct {
	command string
	pruning pruning
}

func parse(args []string) (invocation, error) {
	in := invocation{command: "run", pruning: pruning{offlineFor: 10 * time.Minute}}
	if len(args) > 0 && (!strings.HasPrefix(args[0], "-") || args[0] == "--version") {
		in.command, args = strings.TrimPrefix(args[0], "--"), args[1:]
	}
	flags := flag.NewFlagSet(in.command, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	switch in.command {
	case "run", "check", "status", "version":
	case "help":
		return in, nil
	case "prune":
		flags.StringVar(&in.pruning.prefix, "name-prefix", "", "")
		flags.BoolVar(&in.pruning.dryRun, "dry-run", false, "")
		flags.Func("offline-for", "", func(text string) (err error) {
			in.pruning.offlineFor, err = settings.ParseDuration(text)
			return err
		})
	default:
		return in, fmt.Errorf("there is no command %q", tidy.Line(in.command, 20))
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		return invocation{command: "help"}, nil
	case err != nil:
		return in, fmt.Errorf("%s: %s", in.command, tidy.Line(err.Error(), 120))
	case flags.NArg() > 0:
		return in, fmt.Errorf("%s does not take the argument %q", in.command, tidy.Line(flags.Arg(0), 20))
	}
	// An unset variable in a script gives an empty prefix, which every runner has.
	if in.pruning.prefix = tidy.Value(in.pruning.prefix); in.command == "prune" && in.pruning.prefix == "" {
		return in, errors.New("prune needs a --name-prefix that is not empty")
	}
	return in, nil
}

// Main is the whole runner-fleet program. It returns the exit code.
func Main(args, environ []string, stdout, stderr io.Writer) int {
	in, err := parse(args)
	if err != nil {
		say(stderr, "%s: %v\nSee \"%[1]s help\".", component, err)
		return misused
	}
	log := hclog.New(&hclog.LoggerOptions{Name: component, JSONFormat: in.command == "run", Output: stderr})
	klog.SetLogger(funcr.New(func(_, line string) { log.Warn("the Kubernetes client reports", "detail", line) }, funcr.Options{}))
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()

	err = in.execute(ctx, environ, log, stdout)
	switch {
	case err == nil:
		return 0
	case in.command == "run":
		log.Error(err.Error())
	default:
		say(stderr, "%s: %s.", component, explain(err))
	}
	if _, ok := errors.AsType[invalidConfigError](err); ok {
		return invalidConfig
	}
	return failed
}

func (in invocation) execute(ctx context.Context, environ []string, log hclog.Logger, stdout io.Writer) error {
	switch in.command {
	case "help":
		manual().Print(stdout)
		return nil
	case "version":
		say(stdout, "%s %s (%s, %s/%s)", component, buildinfo.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
		return nil
	}
	c, err := loadConfig(environ, log, in.command != "prune")
	if err != nil {
		return err
	}
	switch in.command {
	case "check":
		return c.check(ctx, stdout)
	case "status":
		return c.printStatus(ctx, stdout)
	case "prune":
		return in.pruning.run(ctx, c.github, stdout)
	default:
		return newFleet(c).run(ctx)
	}
}

// say prints a line. There is nobody to tell if that fails.
func say(w io.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format+"\n", args...) }
