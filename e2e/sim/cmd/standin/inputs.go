//go:build linux

package main

import (
	"os"
	"slices"
	"strings"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

var (
	valueOptions = []string{"url", "token", "pat", "name", "runnergroup", "labels", "work", "jitconfig", "startuptype"}
	flagOptions  = []string{"unattended", "replace", "ephemeral", "disableupdate", "no-default-labels", "once", "local"}
)

// inputs is the listener's command line, with ACTIONS_RUNNER_INPUT_* behind it.
type inputs struct {
	command wire.Command
	values  map[string]string
	unknown []string
}

func parseInputs(args []string) inputs {
	in := inputs{command: wire.Run, values: map[string]string{}}
	for i, arg := range args {
		name, isOption := strings.CutPrefix(arg, "--")
		switch command := wire.Command(arg); {
		case command == wire.PrintVersion, i == 0 && (command == wire.Configure || command == wire.Remove):
			in.command = command
		case !isOption:
		case slices.Contains(flagOptions, name):
			in.values[name] = "true"
		case slices.Contains(valueOptions, name) && i+1 < len(args) && !strings.HasPrefix(args[i+1], "--"):
			in.values[name] = args[i+1]
		default:
			in.unknown = append(in.unknown, name)
		}
	}
	return in
}

// takeEnvironment also keeps the inputs from children. They stay in /proc/self/environ.
func (in inputs) takeEnvironment() {
	for variable, value := range environment() {
		if name, ok := strings.CutPrefix(strings.ToLower(variable), "actions_runner_input_"); ok {
			if in.values[name] == "" {
				in.values[name] = value
			}
			_ = os.Unsetenv(variable)
		}
	}
}

func (in inputs) flag(name string) bool { return strings.EqualFold(in.values[name], "true") }

func environment() map[string]string {
	env := map[string]string{}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	return env
}

// switchedOn reads a variable by the listener's own rule for booleans.
func switchedOn(variable string) bool {
	return slices.Contains([]string{"1", "true", "$true"}, strings.ToLower(os.Getenv(variable)))
}

// loadDotEnv applies .env, which overrides the environment and keeps quotes.
func (p *process) loadDotEnv() {
	content, err := os.ReadFile(p.path(".env"))
	if err != nil {
		return
	}
	for line := range strings.Lines(string(content)) {
		name, value, ok := strings.Cut(strings.TrimRight(line, "\r\n"), "=")
		switch {
		case !ok:
		case value == "":
			_ = os.Unsetenv(name)
		default:
			_ = os.Setenv(name, value)
		}
	}
}
