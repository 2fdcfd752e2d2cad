//go:build linux

package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func TestOrphansAreReapedAndOwnCommandsKeepTheirStatus(t *testing.T) {
	t.Parallel()
	importer := harness.Program(harness.Build(t, "github.com/runner-init/runner-init/e2e/harness/importer"))
	each(t, map[string][]harness.Option{
		"as a subreaper": {importer},
		"as PID 1":       {importer, harness.AsPID1()},
	}, func(t *testing.T, options []harness.Option) {
		r := harness.New(t)
		s := r.Start(ephemeralPAT, options...)
		s.AwaitReady()

		r.HoldJob(sim.Steps(slices.Repeat([]sim.Step{sim.Orphans(100)}, 10)...))

		s.Await("1,000 reaped processes", func() bool {
			_, metrics := s.Get("/metrics")
			return strings.Contains(metrics, "\nrunner_init_reaped_processes_total 1000\n")
		})
		s.Await("the last zombie to go", func() bool { return s.Zombies() == 0 })
		s.Await("200 commands of the importer", func() bool { return strings.Count(s.Output(), "status kept") >= 200 })
		if line := harness.LineWith(s.Output(), "status stolen"); line != "" {
			t.Error(line)
		}
	})
}

func TestDaemonOfAJobDoesNotOutliveTheSupervisor(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.Script(sim.JobDaemon, 1, sim.Behaviour{IgnoreSignals: true})
	r.GitHub.Queue(sim.Steps(sim.Daemon()))
	r.Start(ephemeralPAT).AwaitExit(harness.JobCompleted)

	daemon := r.AwaitProcess(sim.JobDaemon, 1)
	r.Await("the daemon's end", func() bool { return !r.GitHub.Process(daemon.ID).Ended.IsZero() })
}
