package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// Version is the runner version that the stand-in imitates.
const Version = "2.336.0"

// StandIn is the path of a built stand-in binary.
type StandIn string

// BuildStandIn compiles a static stand-in into dir. It must run inside this module.
func BuildStandIn(ctx context.Context, dir string) (StandIn, error) {
	path := filepath.Join(dir, "standin")
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", path,
		"github.com/runner-init/runner-init/e2e/sim/cmd/standin")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot build the stand-in listener: %w\n%s", err, output)
	}
	return StandIn(path), nil
}

// Install lays out a runner in home, of [Version] if version is empty. Its
// binaries may be hard links, so replace them rather than write to them. With
// an empty controlURL, as for an image, the stand-in needs SIM_URL.
func (s StandIn) Install(home, version, controlURL string) error {
	return errors.Join(
		wire.InstallBin(string(s), filepath.Join(home, "bin"), cmp.Or(version, Version), controlURL),
		wire.InstallScripts(home),
		wire.WriteFiles(home, map[string][]byte{"externals/node20/bin/node": nil}, 0o755),
	)
}
