// Package runner holds all that runner-init knows of Runner.Listener: its
// commands, the lines that it prints and logs, and its exit codes.
package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/output"
	"github.com/runner-init/runner-init/internal/proc"
)

// Program is where the listener is, below the runner's home.
const Program = "bin/Runner.Listener"

// DefaultWorkFolder is where jobs run unless told otherwise, below the home.
const DefaultWorkFolder = "_work"

// Variables through which the listener takes a secret.
const (
	JITConfigVariable = "ACTIONS_RUNNER_INPUT_JITCONFIG"
	tokenVariable     = "ACTIONS_RUNNER_INPUT_TOKEN"
	patVariable       = "ACTIONS_RUNNER_INPUT_PAT"
)

// SecretVariables lists the variables that a running listener must not have:
// it hides them from its children, yet they stay in its /proc/PID/environ.
func SecretVariables() []string { return []string{JITConfigVariable, tokenVariable, patVariable} }

// DefaultLabels returns the labels that "configure" adds by itself.
func DefaultLabels() []string {
	arch := map[string]string{"amd64": "X64", "arm64": "ARM64", "arm": "ARM", "386": "X86"}[runtime.GOARCH]
	return []string{"self-hosted", "Linux", arch}
}

// IsInstalled reports whether home holds a listener.
func IsInstalled(home string) bool { return proc.IsExecutable(filepath.Join(home, Program)) }

// WorkPath returns the path of a work folder, which may be relative to the home.
func WorkPath(home, folder string) string {
	if filepath.IsAbs(folder) {
		return filepath.Clean(folder)
	}
	return filepath.Join(home, folder)
}

// Installation is a runner on disk, and the way to run its commands.
type Installation struct {
	// Home is an absolute path. Its owner is who the commands run as.
	Home homefs.Dir
	Env  proc.Environ
}

func (i Installation) command(args ...string) proc.Command {
	return proc.Command{
		Path: i.Home.Join(Program),
		Args: args,
		Dir:  i.Home.Path,
		Env:  withProxySchemes(i.Env).Without(SecretVariables()...),
		User: i.Home.Owner,
	}
}

var (
	versionInManifest = regexp.MustCompile(`"Runner\.Listener/(\d+\.\d+\.\d+)"`)
	versionLine       = regexp.MustCompile(`^\d+\.\d+\.\d+$`)
)

// Version returns the runner's version. It prefers the .NET manifest, because
// even "--version" writes a log, and so aborts on a read-only file system.
func (i Installation) Version(ctx context.Context) (string, error) {
	manifest, _ := homefs.Dir{Path: i.Home.Join("bin")}.ReadFile("Runner.Listener.deps.json")
	if match := versionInManifest.FindSubmatch(manifest); match != nil {
		return string(match[1]), nil
	}
	version := ""
	command := i.command("--version")
	command.Stdout = &output.Lines{Each: func(line []byte) {
		if versionLine.Match(line) {
			version = string(line)
		}
	}}
	exit, err := proc.Run(ctx, command)
	switch {
	case err != nil:
		return "", err
	case !exit.Success():
		return "", fmt.Errorf("%s --version %v", Program, exit)
	case version == "":
		return "", errors.New(Program + " --version printed no version")
	}
	return version, nil
}
