//go:build linux

package e2e_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// cgroupFile is where a container sees the count of its processes that were killed for memory.
type cgroupFile struct{ path, format string }

var cgroupVersions = map[string]cgroupFile{
	"v1": {"sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill %d\n"},
	"v2": {"sys/fs/cgroup/memory.events", "low 0\nhigh 0\nmax 7\noom 2\noom_kill %d\noom_group_kill 0\n"},
}

// killIn kills a process of a running job, and moves the kernel's count of memory kills by the given amount.
func killIn(t *testing.T, cgroup cgroupFile, victim sim.Command, kills int) *harness.Supervisor {
	t.Helper()
	const earlierKills = 2
	c := newContainer(t)
	count := func(n int) {
		writeTree(t, c.root, 0o644, map[string]string{cgroup.path: fmt.Sprintf(cgroup.format, n)})
	}
	count(earlierKills)
	s := c.start(viaJIT(c.rig))
	c.rig.HoldJob(sim.Job{})
	s.AwaitState("busy") // Kills count from then on.

	count(earlierKills + kills)
	c.rig.GitHub.Order(c.rig.AwaitProcess(victim, 1).ID, sim.Act{Raise: syscall.SIGKILL})
	return s
}

func TestKillForMemoryIsNamed(t *testing.T) {
	t.Parallel()
	each(t, cgroupVersions, func(t *testing.T, cgroup cgroupFile) {
		killIn(t, cgroup, sim.Run, 1).AwaitExit(harness.JobInterrupted).Names("memory")
		killIn(t, cgroup, sim.Worker, 1).AwaitExit(harness.JobCompleted).Names("memory")
	})
}

func TestOtherKillIsNotBlamedOnMemory(t *testing.T) {
	t.Parallel()
	exit := killIn(t, cgroupVersions["v2"], sim.Run, 0).AwaitExit(harness.JobInterrupted)
	if strings.Contains(exit.Message, "memory") {
		t.Errorf("the message blames memory: %s", exit.Message)
	}
}
