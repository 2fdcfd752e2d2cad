package usage

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/lifecycle"
	"github.com/runner-init/runner-init/internal/proc"
)

const mebibyte = 1 << 20

// kernel is a root folder with the kernel's files. Names that do not start with proc are below sys/fs/cgroup.
type kernel struct {
	*testing.T
	root string
}

type files map[string]any

func newKernel(t *testing.T, memberships string, content files) kernel {
	k := kernel{t, t.TempDir()}
	k.set(files{"proc/self/cgroup": memberships})
	k.set(content)
	return k
}

func (k kernel) set(content files) {
	for name, value := range content {
		path := filepath.Join(k.root, name)
		if name[:4] != "proc" {
			path = filepath.Join(k.root, "sys/fs/cgroup", name)
		}
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, fmt.Appendln(nil, value), 0o644); err != nil {
			k.Fatal(err)
		}
	}
}

func TestCgroupIsFoundWhereverItIsMounted(t *testing.T) {
	const v1, v2 = "oom_kill_disable 0\nunder_oom 0\noom_kill 3", "low 0\nmax 9\noom 4\noom_kill 3\noom_group_kill 0"
	for name, c := range map[string]struct {
		memberships  string
		content      files
		kills, limit uint64
	}{
		"v2 with a namespace":    {"0::/", files{"memory.events": v2, "memory.max": 500}, 3, 500},
		"v2 without a limit":     {"0::/", files{"memory.events": v2, "memory.max": "max"}, 3, 0},
		"v2, privileged":         {"0::/pod/a", files{"pod/a/memory.events": v2, "pod/a/memory.max": "max", "pod/memory.max": 700}, 3, 700},
		"v2 outside its root":    {"0::/../../b", files{"memory.events": v2}, 3, 0},
		"v1 on a host":           {"5:cpu:/\n4:memory:/pods/a\n0::/", files{"memory/pods/a/memory.oom_control": v1, "memory/pods/a/memory.limit_in_bytes": 500}, 3, 500},
		"v1 without a namespace": {"4:memory:/kubepods/a", files{"memory/memory.oom_control": v1, "memory/memory.limit_in_bytes": 9223372036854771712}, 3, 0},
		"old kernel":             {"4:memory:/", files{"memory/memory.oom_control": "oom_kill_disable 0"}, 0, 0},
		"no cgroup":              {"", nil, 0, 0},
	} {
		cgroup := findCgroup(newKernel(t, c.memberships, c.content).root)
		if kills, known := cgroup.OOMKills(); kills != c.kills || known != (c.kills > 0) || cgroup.MemoryLimit() != c.limit {
			t.Errorf("%s: got %d kills and a limit of %d, want %d and %d", name, kills, cgroup.MemoryLimit(), c.kills, c.limit)
		}
	}
}

func TestUsageIsOfThisJobAlone(t *testing.T) {
	for name, c := range map[string]struct {
		memberships    string
		before, during files
	}{
		"v1": {
			"4:memory:/\n3:cpu,cpuacct:/",
			files{"cpuacct/cpuacct.usage": int(100e9), "cpu/cpu.stat": "nr_throttled 1\nthrottled_time 7000000000", "memory/memory.oom_control": "oom_kill 2"},
			files{
				"cpuacct/cpuacct.usage": int(102.5e9), "cpu/cpu.stat": "nr_throttled 2\nthrottled_time 7250000000", "memory/memory.limit_in_bytes": 1000,
				"memory/memory.usage_in_bytes": 1000, "memory/memory.kmem.usage_in_bytes": 100, "memory/memory.stat": "active_file 1\ntotal_inactive_file 200\ntotal_active_file 300",
			},
		},
		"v2": {
			"0::/",
			files{"cpu.stat": "usage_usec 100000000\nthrottled_usec 7000000", "memory.events": "oom_kill 2"},
			files{
				"cpu.stat": "usage_usec 102500000\nthrottled_usec 7250000", "memory.max": 1000,
				"memory.current": 1000, "memory.stat": "file 550\nshmem 50\ninactive_file 200\nactive_file 300\nslab_reclaimable 100",
			},
		},
	} {
		k := newKernel(t, c.memberships, c.before)
		meter := NewMeter(Limits{Cgroup: findCgroup(k.root), WarnOfMemory: true}, nil, func(s lifecycle.Shortage) { t.Errorf("%s: got %+v", name, s) })
		k.set(c.during)
		meter.Sample(time.Now())
		k.set(files{"memory.current": 700, "memory/memory.usage_in_bytes": 700})
		usage, cause := meter.Finish()
		const want = `{"cpu_seconds":2.5,"cpu_throttled_seconds":0.25,"memory_peak_bytes":400,"memory_limit_bytes":1000,"oom_kills":0}`
		if got, _ := json.Marshal(usage); string(got) != want || cause != "" {
			t.Errorf("%s: got %s and the cause %q, want %s", name, got, cause, want)
		}
	}
}

// guarded is a job of real processes in a made-up cgroup v2 with a limit of 1024 MiB.
type guarded struct {
	kernel
	*Meter
	now      time.Time
	reported []lifecycle.ShortageKind
}

func newGuarded(t *testing.T) *guarded {
	if _, err := proc.Inspect(os.Getpid()); err != nil {
		t.Skip("needs /proc")
	}
	g := &guarded{kernel: newKernel(t, "0::/", files{"memory.max": 1024 * mebibyte, "memory.stat": "active_file 0"}), now: time.Now()}
	var victim *exec.Cmd
	processes := func() []proc.Info {
		victim = exec.Command("sh", "-c", "echo; read _")
		_, _ = victim.StdinPipe()
		started, _ := victim.StdoutPipe()
		if err := victim.Start(); err != nil {
			t.Fatal(err)
		}
		_, _ = started.Read(make([]byte, 1))
		info, _ := proc.Inspect(victim.Process.Pid)
		return []proc.Info{info}
	}
	g.Meter = NewMeter(Limits{Cgroup: findCgroup(g.root), WarnOfMemory: true, KillForMemory: true}, processes, func(s lifecycle.Shortage) {
		if g.reported = append(g.reported, s.Kind); s.Victim != "" && victim.Wait() == nil {
			t.Error("the victim was not killed")
		}
	})
	return g
}

// uses lets a second pass at each of these levels in MiB, and checks what is reported.
func (g *guarded) uses(levels []int, want ...lifecycle.ShortageKind) {
	g.Helper()
	for _, level := range levels {
		g.set(files{"memory.current": level * mebibyte})
		g.now = g.now.Add(time.Second)
		g.Sample(g.now)
	}
	if !slices.Equal(g.reported, want) {
		g.Errorf("at %v MiB: got the shortages %v, want %v", levels, g.reported, want)
	}
	g.reported = nil
}

func TestGuardWarnsOnceAndKillsAtItsMargin(t *testing.T) {
	g := newGuarded(t)
	g.uses([]int{100, 921})
	g.uses([]int{922, 100, 960}, lifecycle.MemoryLow)
	g.uses([]int{961}, lifecycle.GuardKill)
	g.uses([]int{100, 961}, lifecycle.GuardKill)
	if usage, cause := g.Finish(); *usage.OOMKills != 2 || cause != health.CauseOutOfMemory {
		t.Errorf("got %d kills and the cause %q", *usage.OOMKills, cause)
	}
}

func TestGuardLetsStepsRunWhenAKillFreedNothing(t *testing.T) {
	g := newGuarded(t)
	g.uses([]int{100, 964}, lifecycle.MemoryLow, lifecycle.GuardKill)
	g.uses([]int{964, 970, 993})
	g.uses([]int{995}, lifecycle.GuardKill)
}

func TestGuardCountsSwapThatTheJobMayUse(t *testing.T) {
	for name, c := range map[string]struct {
		allowed, freeKiB any
		want             []lifecycle.ShortageKind
	}{
		"room in swap":    {"max", 1 << 20, nil},
		"none allowed":    {0, 1 << 20, []lifecycle.ShortageKind{lifecycle.GuardKill}},
		"none on the box": {"max", 0, []lifecycle.ShortageKind{lifecycle.GuardKill}},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGuarded(t)
			g.set(files{"memory.swap.max": c.allowed, "proc/meminfo": fmt.Sprintf("SwapTotal:  9 kB\nSwapFree:    %d kB", c.freeKiB)})
			g.uses([]int{100, 930}, lifecycle.MemoryLow)
			g.uses([]int{1020}, c.want...)
		})
	}
}

func TestGuardKillsForThrashingOnlyWhenMemoryIsLow(t *testing.T) {
	g := newGuarded(t)
	stall := func(seconds, percent, level int, want ...lifecycle.ShortageKind) {
		t.Helper()
		g.set(files{"memory.pressure": fmt.Sprintf("some avg10=%d.25 avg60=0.00 avg300=0.00 total=1\nfull avg10=0.00", percent)})
		g.uses(slices.Repeat([]int{level}, seconds-1))
		g.uses([]int{level}, want...)
	}
	stall(30, 90, 870)
	stall(1, 0, 940, lifecycle.MemoryLow)
	stall(30, 39, 940)
	stall(10, 60, 940)
	stall(1, 39, 940)
	stall(11, 60, 940, lifecycle.ThrashKill)
}

func TestSamplingSpeedsUpAsMemoryGrows(t *testing.T) {
	g := newGuarded(t)
	waitAt := func(level int) time.Duration {
		g.set(files{"memory.current": level * mebibyte})
		g.now = g.now.Add(steadyTime + time.Second)
		return g.Sample(g.now)
	}
	growing, steady, near := waitAt(500), waitAt(500), waitAt(950)
	if growing >= steady || steady != steadyInterval || near > 25*time.Millisecond {
		t.Errorf("got waits of %v while memory grows, %v while it is steady, and %v near the limit", growing, steady, near)
	}
}
