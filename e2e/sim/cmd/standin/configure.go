//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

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

	request, token := registrationFrom(in), in.values["token"]
	printDecorated("\n# Authentication\n")
	if _, problem := p.call("POST", wire.AuthenticatePath, token, request); problem != "" {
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
	answer, problem := p.call("Post", wire.RegisterPath, token, request)
	var identity wire.Identity
	if problem != "" || json.Unmarshal(answer, &identity) != nil {
		return p.fail(exitTerminated, cmp.Or(problem, "Unexpected character encountered while parsing value."))
	}
	printDecorated("√ Runner successfully added\n\n# Runner settings\n\n")
	p.perform(p.Behaviour.Midway)

	identity.GitHubURL = request.URL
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
		URL: in.values["url"], Name: cmp.Or(in.values["name"], host), Group: in.values["runnergroup"],
		WorkFolder: cmp.Or(in.values["work"], "_work"),
		Ephemeral:  in.flag("ephemeral"), DisableUpdate: in.flag("disableupdate"), Replace: in.flag("replace"),
	}
	if !in.flag("no-default-labels") {
		request.Labels = []string{"self-hosted", "Linux", architecture}
	}
	for label := range strings.SplitSeq(in.values["labels"], ",") {
		repeated := slices.ContainsFunc(request.Labels, func(have string) bool { return strings.EqualFold(have, label) })
		if label != "" && !repeated {
			request.Labels = append(request.Labels, label)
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
	} else if problem := p.unregister(current, in.values["token"]); problem != "" {
		p.printError("Failed: Removing runner from the server")
		return p.fail(exitTerminated, problem)
	} else {
		printDecorated("\n√ Runner removed successfully")
	}
	p.removeIdentity()
	printDecorated("")
	return exitSuccess
}

func (p *process) unregister(current settings, token string) (problem string) {
	if token == "" {
		return invalidInput("token")
	}
	id, _ := current.AgentID.Int64() // zero finds no runner
	_, problem = p.call("Delete", wire.UnregisterPath, token, wire.Registration{URL: current.GitHubURL, ID: id})
	return problem
}

// call tries three times and ignores Retry-After. It returns the answer, or the last line to print.
func (p *process) call(verb, path, token string, request wire.Registration) (answer []byte, problem string) {
	for try := 1; ; try++ {
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		got, err := p.send(ctx, http.MethodPost, p.ServiceURL+path, token, wire.Encode(request))
		cancel()
		switch {
		case err != nil:
			problem = networkMessage(err)
		case got.ok():
			return got.body, ""
		case got.refusal() == wire.NameTaken:
			return nil, "A runner exists with the same name " + request.Name + "."
		case got.refusal() == wire.GroupNotFound:
			return nil, `Could not find any self-hosted runner group named "` + request.Group + `".`
		default:
			p.printError(fmt.Sprintf("Http response code: %s from '%s %s' (Request Id: %s)", statusName(got.status), verb, p.ServiceURL+path, got.requestID))
			p.printError(string(got.body))
			problem = fmt.Sprintf("Response status code does not indicate success: %d (%s).", got.status, http.StatusText(got.status))
		}
		if try == 3 || got.status == http.StatusNotFound {
			return nil, problem
		}
		time.Sleep(p.Timing.RetryDelay)
	}
}
