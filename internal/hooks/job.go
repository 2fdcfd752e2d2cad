package hooks

import (
	"path/filepath"
	"strings"

	"github.com/runner-init/runner-init/internal/homefs"
)

// JobHook is a script that runs a folder of hooks. The runner takes only one
// script before each job, and one after it.
type JobHook struct {
	// Variable tells the runner of the script.
	Variable string
	// Name is where the script belongs, below the runner's home.
	Name   string
	Script []byte
}

// JobHooks returns a script for each of job-started.d and job-completed.d that
// has executables in it. They run in name order, and the first failure ends them.
func JobHooks(dir string) []JobHook {
	if dir == "" {
		return nil
	}
	var hooks []JobHook
	for _, moment := range []string{"started", "completed"} {
		executables, _ := list(filepath.Join(dir, "job-"+moment+".d"))
		if len(executables) == 0 {
			continue
		}
		script := []byte("#!/bin/sh\nset -e\n")
		for _, path := range executables {
			script = append(script, "'"+strings.ReplaceAll(path, "'", `'\''`)+"' \"$@\"\n"...)
		}
		hooks = append(hooks, JobHook{
			Variable: "ACTIONS_RUNNER_HOOK_JOB_" + strings.ToUpper(moment),
			Name:     filepath.Join(homefs.Private, "job-"+moment+".sh"),
			Script:   script,
		})
	}
	return hooks
}
