package proc

import (
	"testing"
	"testing/fstest"
)

func TestOOMKills(t *testing.T) {
	const v1, v2 = "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n", "low 0\nmax 9\noom 4\noom_kill 3\noom_group_kill 0\n"
	for name, c := range map[string]struct {
		cgroup, file, content string
		want                  int
	}{
		"v2 with a namespace":    {"0::/\n", "memory.events", v2, 3},
		"v2 on a host":           {"0::/system.slice/runner\n", "system.slice/runner/memory.events", v2, 3},
		"v1 on a host":           {"5:cpu:/\n4:memory:/pods/a\n0::/\n", "memory/pods/a/memory.oom_control", v1, 3},
		"v1 without a namespace": {"4:memory:/kubepods/a\n", "memory/memory.oom_control", v1, 3},
		"old kernel":             {"4:memory:/\n", "memory/memory.oom_control", "oom_kill_disable 0\n", 0},
		"no cgroups":             {"", "other", "", 0},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.cgroup)}, "sys/fs/cgroup/" + c.file: {Data: []byte(c.content)}}
		if got := oomKills(root); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
