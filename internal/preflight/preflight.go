// Package preflight makes sure that a runner can work before it is registered.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/hooks"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/settings"
)

// diskLimit bounds the work on disk, of which copying a runner is the most.
const diskLimit = 10 * time.Minute

// Error is a failed check.
type Error struct {
	Err error
	// Advice is what to do: a sentence without its full stop.
	Advice string
	// Tolerable means that the start goes on.
	Tolerable bool
}

func (e *Error) Error() string { return e.Err.Error() + ". " + e.Advice }
func (e *Error) Unwrap() error { return e.Err }

// Plan is what to check and to prepare.
type Plan struct {
	// Listener has the environment that [Plan.Environment] returns.
	Listener    runner.Installation
	AssetsDir   string
	WorkPath    string
	AllowRoot   bool
	MinFreeDisk uint64
	CAFile      string
	Extras      settings.Extras
	// Env is the environment of the hooks, without the runner's additions.
	Env   proc.Environ
	Hooks *hooks.Runner
	Log   hclog.Logger
}

// Limit returns the longest that [Plan.Run] can take.
func (p Plan) Limit() time.Duration {
	return p.Extras.StartupDelay + p.Hooks.Timeout + p.Hooks.Limit(hooks.PreStart) + diskLimit + p.Extras.DockerWait
}

// Run prepares the home and checks it. The error is a [*Error].
func (p Plan) Run(ctx context.Context) error {
	return p.steps(ctx,
		p.checkUser, p.delay, p.updateSystemCAs,
		p.prepareHome, p.copyAssets, p.checkRunner,
		p.runHooks, p.prepareWork, p.checkDisk, p.writeSupportFiles, p.awaitDocker)
}

// Recycle readies the work folder for the next job. The error is a [*Error].
func (p Plan) Recycle(ctx context.Context) error { return p.steps(ctx, p.emptyWork, p.checkDisk) }

type step func(context.Context) *Error

func (p Plan) steps(ctx context.Context, steps ...step) error {
	for _, step := range steps {
		if ctx.Err() != nil {
			return &Error{Err: errors.New("preparing took too long"), Advice: "Check the volumes and the hooks"}
		}
		if problem := step(ctx); problem != nil && !problem.Tolerable {
			return problem
		} else if problem != nil {
			p.Log.Warn(problem.Error())
		}
	}
	return nil
}

// Finding is the result of one step of [Plan.Check].
type Finding struct {
	Subject, Detail string
	Problem         *Error
}

// Check reports what [Plan.Run] would find. It copies nothing and runs no hook.
func (p Plan) Check(ctx context.Context) []Finding {
	home := p.Listener.Home
	source := home.Path
	if p.AssetsDir != "" && !runner.IsInstalled(source) {
		source = p.AssetsDir
	}
	preStart, _ := p.Hooks.List(hooks.PreStart)
	findings := []Finding{
		{"user", fmt.Sprintf("the runner runs as %v", home.Owner), p.checkUser(ctx)},
		{"runner files", "found in " + source, requireRunner(source)},
		{"home", home.Path + " is writable", p.checkWritable(home.Path, adviceHome)},
		{"work folder", p.WorkPath + " is writable", p.checkWritable(p.WorkPath, adviceWork)},
		{"disk", "there is enough free space", p.checkDisk(ctx)},
		{"hooks", fmt.Sprintf("%d to run before the start, not tried", len(preStart)), nil},
	}
	if p.Extras.DockerWait > 0 {
		p.Extras.DockerWait = min(p.Extras.DockerWait, dockerTryLimit)
		findings = append(findings, Finding{"docker", "it answers", p.awaitDocker(ctx)})
	}
	return findings
}

func (p Plan) checkUser(context.Context) *Error {
	if p.Listener.Home.Owner.ID() != 0 || p.AllowRoot {
		return nil
	}
	return &Error{
		Err:    errors.New("jobs would run as root (uid 0)"),
		Advice: fmt.Sprintf("Run the container as another user, name one in %s, or set %s=true", settings.User, settings.AllowRoot),
	}
}

func (p Plan) delay(ctx context.Context) *Error {
	if p.Extras.StartupDelay > 0 {
		p.Log.Info("delaying the start", "delay", p.Extras.StartupDelay.String())
		select {
		case <-ctx.Done():
		case <-time.After(p.Extras.StartupDelay):
		}
	}
	return nil
}

func (p Plan) runHooks(ctx context.Context) *Error {
	if err := p.Hooks.Run(ctx, hooks.PreStart, p.Env); err != nil {
		return &Error{Err: err, Advice: fmt.Sprintf("Read its output in the log; %s bounds each hook", settings.AttemptTimeout)}
	}
	return nil
}
