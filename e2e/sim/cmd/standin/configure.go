//go:build linux

package main

import (
	"cmp"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

const banner = `
--------------------------------------------------------------------------------
|        ____ _ _   _   _       _          _        _   _                      |
|       / ___(_) |_| | | |_   _| |__      / \   ___| |_(_) ___  _ __  ___      |
|      | |  _| | __| |_| | | | | '_ \    / _ \ / __| __| |/ _ \| '_ \/ __|     |
|      | |_| | | |_|  _  | |_| | |_) |  / ___ \ (__| |_| | (_) | | | \__ \     |
|       \____|_|\__|_| |_|\__,_|_.__/  /_/   \_\___|\__|_|\___/|_| |_|___/     |
|                                                                              |
|                       Self-hosted runner registration                        |
|                                                                              |
--------------------------------------------------------------------------------`

var architecture = map[string]string{"amd64": "X64", "arm64": "ARM64"}[runtime.GOARCH]

func invalidInput(name string) string {
	return "Invalid configuration provided for " + name + ". Terminating unattended configuration."
}

func (p *process) configure(in inputs) int {
	p.perform(p.Behaviour.Before)
	printDecorated(banner)
	target, err := url.Parse(in.values["url"])
	switch {
	case p.configured():
		return p.fail(exitTerminated, "Cannot configure the runner because it is already configured. To reconfigure the runner, run 'config.cmd remove' or './config.sh remove' first.")
	case !in.flag("unattended"):
		printDecorated("What is the URL of your repository? ")
		select {}
	case err != nil || target.Host == "":
		return p.fail(exitTerminated, invalidInput("url"))
	case in.values["token"] == "":
		return p.fail(exitTerminated, invalidInput("token"))
	}

	printDecorated("\n# Authentication\n")
	service := &registrar{process: p, url: in.values["url"], token: in.values["token"]}
	if problem := service.authenticate(); problem != "" {
		return p.fail(exitTerminated, problem)
	}
	printDecorated(wire.Connected + "\n# Runner Registration\n\n\n\n")

	// The key comes first, so a failure can leave it behind.
	if key, err := os.Stat(p.path(wire.KeyFile)); err == nil && key.Size() == 0 {
		return p.fail(exitTerminated, "Object reference not set to an instance of an object.")
	}
	if err := os.WriteFile(p.path(wire.KeyFile), []byte(wire.BOM+"{}"), 0o600); err != nil {
		return p.failOnFile(err)
	}
	identity, problem := service.register(registrationFrom(in), in.values["runnergroup"])
	if problem != "" {
		return p.fail(exitTerminated, problem)
	}
	printDecorated("\n# Runner settings\n\n")
	p.perform(p.Behaviour.Midway)

	files := identity.ConfiguredFiles()
	for _, name := range []string{wire.KeyFile, wire.CredentialsFile, wire.RunnerFile} {
		if err := os.WriteFile(p.path(name), files[name], 0o644); err != nil {
			return p.failOnFile(err)
		}
	}
	printDecorated("√ Settings Saved.\n")
	return exitSuccess
}

func (p *process) failOnFile(err error) int {
	_, message := fileException(err)
	return p.fail(exitTerminated, message)
}

func registrationFrom(in inputs) wire.Registration {
	host, _ := os.Hostname() // GitHub refuses the empty name
	request := wire.Registration{
		URL: in.values["url"], Name: cmp.Or(in.values["name"], host),
		WorkFolder: cmp.Or(in.values["work"], "_work"),
		Ephemeral:  in.flag("ephemeral"), DisableUpdate: in.flag("disableupdate"), Replace: in.flag("replace"),
	}
	if !in.flag("no-default-labels") {
		request.Labels = []wire.Named{{Name: "self-hosted"}, {Name: "Linux"}, {Name: architecture}}
	}
	for label := range strings.SplitSeq(in.values["labels"], ",") {
		repeated := slices.ContainsFunc(request.Labels, func(have wire.Named) bool { return strings.EqualFold(have.Name, label) })
		if label != "" && !repeated {
			request.Labels = append(request.Labels, wire.Named{Name: label})
		}
	}
	return request
}

func (p *process) remove(in inputs) int {
	p.perform(p.Behaviour.Before)
	if in.flag("local") {
		p.removeIdentity()
		return exitSuccess
	}
	printDecorated("\n# Runner removal\n")
	if current, err := readJSON[settings](p.path(wire.RunnerFile)); err != nil || !p.exists(wire.CredentialsFile) {
		p.print("Cannot connect to server, because config files are missing. Skipping removing runner from the server.")
	} else if problem := (&registrar{process: p, url: current.GitHubURL, token: in.values["token"]}).unregister(current); problem != "" {
		p.printError("Failed: Removing runner from the server")
		return p.fail(exitTerminated, problem)
	} else {
		printDecorated("\n√ Runner removed successfully")
	}
	p.removeIdentity()
	printDecorated("")
	return exitSuccess
}
