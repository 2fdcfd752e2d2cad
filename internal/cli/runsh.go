package cli

import (
	"flag"
	"path"
	"slices"
	"strings"
)

// This file holds what the command lines of run.sh and of other images need.

// isListenerCommand recognises the stock command of myoung34's image.
func isListenerCommand(args []string) bool {
	return len(args) >= 2 && path.Base(args[0]) == "Runner.Listener" && args[1] == string(Run)
}

// asksTheListener reports whether run.sh would only have had the listener print an answer, and run no job.
func asksTheListener(args []string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return arg == "--version" || arg == "--commit" || arg == "--check" })
}

// configureFlag is an option of config.sh. run.sh takes it, complains, and goes on without it.
type configureFlag struct {
	name       string
	takesValue bool
	// instead is the setting that has the effect, if any has.
	instead string
}

func configureFlags() []configureFlag {
	return []configureFlag{
		{"ephemeral", false, "RUNNER_EPHEMERAL=true"},
		{"disableupdate", false, "DISABLE_RUNNER_UPDATE=true"},
		{"no-default-labels", false, "RUNNER_NO_DEFAULT_LABELS=true"},
		{"unattended", false, ""},
		{"replace", false, ""},
		{"url", true, "RUNNER_URL"},
		{"name", true, "RUNNER_NAME"},
		{"labels", true, "RUNNER_LABELS"},
		{"runnergroup", true, "RUNNER_GROUP"},
		{"work", true, "RUNNER_WORKDIR"},
		{"token", true, "RUNNER_TOKEN"},
		{"pat", true, "GITHUB_PAT"},
	}
}

// defineRunFlags defines the flags of run.sh for a command line with the given arguments.
func (in *Invocation) defineRunFlags(flags *flag.FlagSet, args []string) {
	conceal := func(secret string) {
		for _, arg := range args {
			if secret != "" && strings.HasSuffix(arg, secret) {
				in.SecretArguments = append(in.SecretArguments, arg)
			}
		}
	}
	flags.Func("jitconfig", "", func(config string) error {
		in.JITConfig = config
		conceal(config)
		return nil
	})
	flags.BoolVar(&in.Once, "once", false, "")
	flags.String("startuptype", "", "") // It only tells the listener who relaunches it, and we do.
	for _, f := range configureFlags() {
		define := flags.BoolFunc
		if f.takesValue {
			define = flags.Func
		}
		define(f.name, "", func(value string) error {
			warning := "--" + f.name + " is ignored, as run.sh ignores it"
			if f.instead != "" {
				warning += "; set " + f.instead
			}
			in.Warnings = append(in.Warnings, warning)
			if f.name == "token" || f.name == "pat" {
				conceal(value)
			}
			return nil
		})
	}
}
