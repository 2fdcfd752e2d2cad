package prepare

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/runner/identity"
	"github.com/runner-init/runner-init/internal/settings"
)

const (
	binFolder     = "bin"
	partialFolder = "bin.partial"
)

func requireRunner(dir string) *Error {
	if runner.IsInstalled(dir) {
		return nil
	}
	return &Error{
		Err:    fmt.Errorf("there is no executable %s in %s", runner.Program, dir),
		Advice: fmt.Sprintf("Set %s to the runner's folder, or %s to one to copy it from", settings.Home, settings.AssetsDir),
	}
}

func (p Plan) checkRunner(context.Context) *Error { return requireRunner(p.Listener.Home.Path) }

func (p Plan) copyAssets(ctx context.Context) *Error {
	home := p.Listener.Home
	if p.AssetsDir == "" || runner.IsInstalled(home.Path) && !p.assetsAreNewer(ctx) {
		return nil
	}
	if problem := requireRunner(p.AssetsDir); problem != nil {
		return problem
	}
	p.Log.Info("copying the runner", "from", p.AssetsDir, "to", home.Path)
	if err := p.install(ctx); err != nil {
		return &Error{
			Err:    fmt.Errorf("cannot copy the runner to %s: %w", home.Path, err),
			Advice: "Check that the home has room for it, and that its files can be read",
		}
	}
	return nil
}

// install puts bin in place last and in one step, so that an interrupted copy
// looks like no runner and is made again.
func (p Plan) install(ctx context.Context) error {
	assets, home := p.AssetsDir, p.Listener.Home
	entries, err := os.ReadDir(assets)
	if err != nil {
		return err
	}
	bin, err := filepath.EvalSymlinks(filepath.Join(assets, binFolder))
	if err != nil {
		return err
	}
	if err := home.Remove(binFolder, partialFolder); err != nil {
		return err
	}
	for _, entry := range entries {
		if name := destination(entry.Name()); name != "" && p.isAsset(entry) {
			if err := home.Copy(ctx, filepath.Join(assets, entry.Name()), name); err != nil {
				return err
			}
		}
	}
	if err := home.Copy(ctx, bin, partialFolder); err != nil {
		return err
	}
	return home.Rename(partialFolder, binFolder)
}

// isAsset reports whether an entry of the assets is to be copied. In the image, the runner
// lies in its user's home directory, where people mount caches and keep other things.
func (p Plan) isAsset(entry fs.DirEntry) bool {
	if runnersOwn.MatchString(entry.Name()) {
		return true
	}
	isUsersHome := slices.Contains([]string{"/home/runner", p.Env.Get("HOME")}, filepath.Clean(p.AssetsDir))
	var folder, inside syscall.Stat_t
	isVolume := entry.IsDir() && syscall.Stat(p.AssetsDir, &folder) == nil &&
		syscall.Stat(filepath.Join(p.AssetsDir, entry.Name()), &inside) == nil && folder.Dev != inside.Dev
	return !isVolume && (!p.RunnerAssetsOnly || !isUsersHome)
}

// runnersOwn matches the entries of a runner's release, of its updates and of the container hooks.
var runnersOwn = regexp.MustCompile(`^((bin|externals)(\.[\d.]+|tmp)?|k8s.*|\.env|\.path|(config|env|run|run-helper|safe_sleep)\.(sh|cmd)(\.template)?)$`)

// destination returns the name that an asset gets in the home, or "" for one
// that belongs to a particular runner.
func destination(name string) string {
	own := []string{binFolder, runner.DiagFolder, runner.DefaultWorkFolder, homefs.Private, homefs.LostAndFound}
	switch {
	case slices.Contains(own, name), slices.Contains(identity.Names(), identity.Name(name)):
		return ""
	case name == "externalstmp": // As legacy ARC's images have it.
		return "externals"
	default:
		return name
	}
}

// assetsAreNewer compares the two runners' versions or, if one is unknown, their files' times.
func (p Plan) assetsAreNewer(ctx context.Context) bool {
	assets := p.Listener
	assets.Home.Path, _ = filepath.Abs(p.AssetsDir)
	offered, offeredErr := os.Stat(assets.Home.Join(runner.Program))
	present, presentErr := os.Stat(p.Listener.Home.Join(runner.Program))
	if offeredErr != nil || presentErr != nil || homefs.Contains(p.Listener.Home.Path, assets.Home.Path) && homefs.Contains(assets.Home.Path, p.Listener.Home.Path) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, p.Hooks.Timeout)
	defer cancel()
	if offeredVersion, err := assets.Version(ctx); err == nil {
		if presentVersion, err := p.Listener.Version(ctx); err == nil {
			return slices.Compare(numbers(offeredVersion), numbers(presentVersion)) > 0
		}
	}
	return offered.ModTime().After(present.ModTime())
}

func numbers(version string) []int {
	var parts []int
	for part := range strings.SplitSeq(version, ".") {
		n, _ := strconv.Atoi(part)
		parts = append(parts, n)
	}
	return parts
}
