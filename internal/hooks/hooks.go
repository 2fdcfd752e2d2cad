// Package hooks runs the operator's programs before a runner starts, after it
// stops, and around each of its jobs.
package hooks

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/proc"
)

// Stage is a folder of hooks.
type Stage string

// The stages of a supervisor's life that have hooks.
const (
	PreStart Stage = "pre-start.d"
	PostStop Stage = "post-stop.d"
)

// Runner runs hooks as the supervisor's own user, one at a time.
type Runner struct {
	Dir            string
	Timeout        time.Duration
	Stdout, Stderr io.Writer
	Log            hclog.Logger

	// started keeps the output open, for any daemon that a hook leaves running.
	started []*proc.Process
}

// List returns the executables of a stage in name order, and the files that would be hooks if they were.
func (r *Runner) List(stage Stage) (hooks, skipped []string) {
	if r.Dir == "" {
		return nil, nil
	}
	return list(filepath.Join(r.Dir, string(stage)))
}

func list(dir string) (executables, others []string) {
	dir, _ = filepath.Abs(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case strings.HasPrefix(entry.Name(), "."): // A mounted ConfigMap keeps its workings there.
		case proc.IsExecutable(path):
			executables = append(executables, path)
		default:
			others = append(others, path)
		}
	}
	return executables, others
}

// Limit returns the longest that a stage can take.
func (r *Runner) Limit(stage Stage) time.Duration {
	hooks, _ := r.List(stage)
	return time.Duration(len(hooks)) * r.Timeout
}

// Run runs a stage. A failure ends [PreStart], while every hook of [PostStop] gets its turn.
func (r *Runner) Run(ctx context.Context, stage Stage, env proc.Environ) error {
	hooks, skipped := r.List(stage)
	for _, path := range skipped {
		r.Log.Warn("skipping a hook that is not an executable file", "path", path)
	}
	var errs []error
	for _, path := range hooks {
		if ctx.Err() != nil {
			return errors.Join(append(errs, fmt.Errorf("no time is left for the hook %s", path))...)
		}
		if err := r.runOne(ctx, path, env); err != nil && stage == PreStart {
			return err
		} else if err != nil {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (r *Runner) runOne(ctx context.Context, path string, env proc.Environ) error {
	r.Log.Info("running a hook", "path", path)
	hook, err := proc.Start(proc.Command{Path: path, Env: env, Stdout: r.Stdout, Stderr: r.Stderr})
	if err != nil {
		return fmt.Errorf("cannot start the hook %s (a script needs a #! line and Unix line ends): %w", path, err)
	}
	r.started = append(r.started, hook)
	ctx, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	switch exit := hook.Wait(ctx); {
	case exit.Success():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("the hook %s did not finish in time and was killed", path)
	default:
		return fmt.Errorf("the hook %s %v", path, exit)
	}
}

// Close stops passing on the output of what the hooks left running.
func (r *Runner) Close() {
	for _, hook := range r.started {
		hook.Close()
	}
}
