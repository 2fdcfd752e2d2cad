//go:build linux

package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/runner-init/runner-init/e2e/sim/proctree"
)

const largestFile = 1 << 20

// search reads what a curious job could. It stays within the supervisor's own
// process tree, since on a developer's machine the rest is none of its business.
func search(folders []string) map[string][]byte {
	found := map[string][]byte{}
	read := func(path string) {
		if content, err := os.ReadFile(path); err == nil {
			found[path] = content
		}
	}
	tree := proctree.Read()
	root := tree[tree[os.Getppid()].Parent].Parent // of the listener, which is the worker's
	pids := append(tree.Descendants(root), root)
	if root == 1 && (tree[1].Name == "runner-init" || tree[1].Name == "run.sh") {
		pids = tree.Descendants(0) // a container: exec probes are not the supervisor's children
	}
	for _, pid := range pids {
		read("/proc/" + strconv.Itoa(pid) + "/environ")
		read("/proc/" + strconv.Itoa(pid) + "/cmdline")
	}
	for _, folder := range folders {
		_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
			if file, err := os.Stat(path); err == nil && file.Mode().IsRegular() && file.Size() <= largestFile {
				read(path)
			}
			return nil
		})
	}
	return found
}
