//go:build linux

package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var (
	distsMu sync.Mutex
	dists   = map[string]string{} // from an unpacked runner to its copy in scratch
)

// InstallReal replaces the stand-in in the home with the unpacked runner in
// dist, which it leaves untouched. Homes share the files in bin and externals,
// so replace those rather than write to them.
func (r *Rig) InstallReal(dist string) {
	r.tb.Helper()
	shared, err := shareDist(dist)
	must(r.tb, err)
	scripts, _ := filepath.Glob(filepath.Join(dist, "*.sh*")) // the pattern is valid
	must(r.tb, errors.Join(
		os.RemoveAll(r.Home),
		cp("--archive", "--link", shared, r.Home),
		cp(append(scripts, r.Home)...),
	))
}

// shareDist copies a runner's programs once to the file system of the homes.
func shareDist(dist string) (string, error) {
	distsMu.Lock()
	defer distsMu.Unlock()
	if dir, ok := dists[dist]; ok {
		return dir, nil
	}
	dir, err := openTempDir(scratch)
	if err == nil {
		err = cp("--recursive", "-H", filepath.Join(dist, "bin"), filepath.Join(dist, "externals"), dir)
	}
	if err != nil {
		return "", fmt.Errorf("%s is not an unpacked runner: %w", dist, err)
	}
	dists[dist] = dir
	return dir, nil
}

func cp(args ...string) error {
	if output, err := exec.Command("cp", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
