package proc

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

// OOMKills returns how many processes of this cgroup the kernel has killed for
// memory, or 0 where that cannot be read.
func OOMKills() int { return oomKills(os.DirFS("/")) }

func oomKills(root fs.FS) int {
	for _, name := range oomCounterFiles(root) {
		counters, _ := fs.ReadFile(root, name)
		for line := range strings.Lines(string(counters)) {
			if count, ok := strings.CutPrefix(line, "oom_kill "); ok {
				n, _ := strconv.Atoi(strings.TrimSpace(count))
				return n
			}
		}
	}
	return 0
}

// oomCounterFiles lists the candidates, best first. A container without a
// cgroup namespace is told its full path, yet has its cgroup mounted as the root.
func oomCounterFiles(root fs.FS) []string {
	memberships, _ := fs.ReadFile(root, "proc/self/cgroup")
	var v1, v2 []string
	for line := range strings.Lines(string(memberships)) {
		_, rest, _ := strings.Cut(strings.TrimSpace(line), ":")
		controllers, group, _ := strings.Cut(rest, ":")
		candidates := func(mount, file string) []string {
			return []string{path.Join(mount, group, file), path.Join(mount, file)}
		}
		if controllers == "" {
			v2 = candidates("sys/fs/cgroup", "memory.events")
		} else if slices.Contains(strings.Split(controllers, ","), "memory") {
			v1 = candidates("sys/fs/cgroup/memory", "memory.oom_control")
		}
	}
	return append(v1, v2...)
}
