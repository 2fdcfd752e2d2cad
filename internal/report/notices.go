package report

import (
	"fmt"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/tidy"
)

// notice is written for a developer who has never seen the cluster: what happened, with the figures, and what to do.
type notice struct {
	level               runner.Level
	title, what, advice string
}

// Notices returns the subscriber that tells a job's author. Each title comes at most once in a job.
func Notices(annotate func(runner.Annotation)) Subscriber {
	sent := make(map[string]bool)
	return func(status health.Status, change lifecycle.Change) {
		var n notice
		switch change := change.(type) {
		case lifecycle.JobStarted:
			clear(sent)
		case lifecycle.Shortage:
			n = shortageNotice(change)
		case lifecycle.JobDraining:
			n = drainNotice(change)
		case lifecycle.JobCutShort:
			n = cancelNotice(change, status)
		}
		if n.title != "" && !sent[n.title] {
			sent[n.title] = true
			annotate(runner.Annotation{Level: n.level, Title: "runner-init: " + n.title, Text: n.what + " " + n.advice})
		}
	}
}

func shortageNotice(s lifecycle.Shortage) notice {
	const (
		killed     = "out of memory"
		lessMemory = "Use less memory, for example with fewer parallel workers or a smaller heap, or ask for a runner with more."
	)
	used, limit := tidy.Size(s.Used), tidy.Size(s.Limit)
	victim := fmt.Sprintf("%q (%s)", s.Victim, tidy.Size(s.VictimBytes))
	switch s.Kind {
	case lifecycle.MemoryLow:
		return notice{
			runner.Warning, "memory is nearly used up",
			fmt.Sprintf("This job is using %s of the runner's %s of memory (%d%%). At the limit a process is killed, or the whole runner is lost.", used, limit, s.Used*100/s.Limit),
			lessMemory,
		}
	case lifecycle.KernelKill:
		what := "The machine ran out of memory"
		if s.Limit > 0 {
			what = "The runner, which may use " + limit + ", ran out of memory"
		}
		return notice{runner.Error, killed, what + ", and the kernel killed a process. That usually shows as exit code 137.", lessMemory}
	case lifecycle.GuardKill:
		return notice{
			runner.Error, killed,
			fmt.Sprintf("This job had used %s of the runner's %s of memory, so its largest process, %s, was killed. That usually shows as exit code 137.", used, limit, victim),
			lessMemory,
		}
	case lifecycle.ThrashKill:
		return notice{
			runner.Error, killed,
			fmt.Sprintf("This job had used %s of the runner's %s of memory, and was mostly waiting for memory instead of working. So its largest process, %s, was killed.", used, limit, victim),
			lessMemory,
		}
	case lifecycle.DiskFull:
		return notice{
			runner.Error, "the disk is full",
			fmt.Sprintf(`The disk of %s has %s left, so writes fail with "No space left on device".`, s.Folder, tidy.Size(s.Free)),
			"Delete what later steps do not need, such as build output, caches and images, or ask for a runner with a larger disk.",
		}
	case lifecycle.InodesFull:
		return notice{
			runner.Error, "the disk is full",
			fmt.Sprintf(`The disk of %s has %s free but 0 inodes, so new files fail with "No space left on device".`, s.Folder, tidy.Size(s.Free)),
			"Delete folders with many small files, such as node_modules, or ask for a runner with a larger disk.",
		}
	case lifecycle.ProcessLimit:
		limit = "its limit on"
		if s.Limit > 0 {
			limit = fmt.Sprintf("its limit of %d", s.Limit)
		}
		return notice{
			runner.Error, "the process limit is reached",
			"The runner reached " + limit + ` processes and threads, so new ones fail with "Resource temporarily unavailable".`,
			"Run fewer things at once and end what the job leaves running, or ask for a runner with a higher limit.",
		}
	}
	return notice{}
}

func drainNotice(d lifecycle.JobDraining) notice {
	return notice{
		runner.Warning, "the runner is being stopped",
		fmt.Sprintf("The runner was asked to stop, as happens when its machine is updated or taken back. This job has %v to finish, until %s UTC, and is then cancelled.",
			max(d.Left.Round(time.Second), time.Second), d.CancelAt.UTC().Format(time.TimeOnly)),
		"If it finishes in time, nothing needs doing.",
	}
}

func cancelNotice(c lifecycle.JobCutShort, status health.Status) notice {
	why := "could wait no longer"
	if c.Aborted {
		why = "was told not to wait"
	}
	return notice{
		runner.Error, "the job is cancelled because the runner stops",
		fmt.Sprintf("The runner %s is being stopped and %s, so it cancelled this job after %v. Nothing in the job caused this.",
			status.Runner.Name, why, time.Since(status.Job.Started).Round(time.Second)),
		"Run the job again. If this happens often, ask whoever operates the runners for a longer grace period.",
	}
}
