//go:build linux

package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
)

// container is a root file system of a test's own, for paths such as /runner
// that must not be made on the host. It shares the host's programs, read-only.
type container struct {
	t    *testing.T
	rig  *harness.Rig
	root string
	// setUp is shell commands that run in the container's namespaces, with its root as working directory.
	setUp string
}

// enterContainer runs as PID 1 of new PID and mount namespaces, so its mounts end with it.
const enterContainer = `set -e
root=$1 rig=$2 binary=$3 setup=$4; shift 4
(
	export PATH=/usr/sbin:/usr/bin:/sbin:/bin
	cd "$root"
	for dir in /bin /lib /lib64 /usr; do
		if [ -d $dir ]; then mkdir -p .$dir; mount --bind -o ro $dir .$dir; fi
	done
	mkdir -p dev proc ".$rig"
	mount --rbind /dev dev
	mount -t proc proc proc
	mount --bind "$rig" ".$rig"
	mount -t tmpfs -o mode=755 tmpfs usr/local/bin
	touch usr/local/bin/runner-init
	mount --bind -o ro "$binary" usr/local/bin/runner-init
	eval "$setup"
)
exec "$(PATH=/usr/sbin:/usr/bin:/sbin:/bin; command -v chroot)" "$root" "$@"`

func newContainer(t *testing.T) *container {
	t.Helper()
	r := harness.New(t)
	return &container{t: t, rig: r, root: r.Dir("root")}
}

// path returns the host's name for a path in the container.
func (c *container) path(inside string) string { return filepath.Join(c.root, inside) }

func (c *container) mkdir(inside string) {
	c.t.Helper()
	mustDo(c.t, os.MkdirAll(c.path(inside), 0o755))
}

// start runs a command in the container, runner-init by default. It skips the
// test where namespaces are not allowed.
func (c *container) start(env harness.Env, command ...string) *harness.Supervisor {
	c.t.Helper()
	if len(command) == 0 {
		command = []string{"/usr/local/bin/runner-init"}
	}
	args := []string{"-c", enterContainer, "sh", c.root, filepath.Dir(c.root), harness.Binary(c.t), c.setUp}
	return c.rig.Start(env, harness.AsPID1(), harness.Program("/bin/sh"), harness.Args(append(args, command...)...))
}
