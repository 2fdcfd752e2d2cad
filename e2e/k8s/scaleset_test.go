//go:build k8s

package k8s_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/sim"
)

// "make e2e-arc" runs the tests whose names start with TestUnderARC. They have
// ARC's own controller and listener, and the images with the real runner.

func arcChart(name string) string { return filepath.Join(os.Getenv("E2E_ARC_CHARTS"), name) }

// installARC runs the controller until the test ends, or skips the test. A
// cluster has room for one controller, so the test must not be parallel.
func installARC(t *testing.T) {
	t.Helper()
	if os.Getenv("E2E_ARC_CHARTS") == "" {
		t.Skip(`needs ARC and the real runner: run "make e2e-arc"`)
	}
	c := newCluster(t, baseline)
	c.run(nil, "helm", "install", "arc", arcChart("gha-runner-scale-set-controller"), "--wait")
	t.Cleanup(func() {
		if t.Failed() {
			c.describe()
		}
		c.run(nil, "helm", "uninstall", "arc")
	})
}

// scaleSet is a release of ARC's gha-runner-scale-set chart, with a namespace and a GitHub of its own.
type scaleSet struct {
	*cluster
	exits *exits
}

// newScaleSet installs the chart with more flags for helm, and returns once ARC's listener polls.
func newScaleSet(t *testing.T, flags ...string) *scaleSet {
	t.Helper()
	// ARC replaces a runner when its listener's poll ends, so a long hold would blur the times.
	c := newClusterWith(t, baseline, sim.Options{Eager: true, JITNoUpdate: true, Timing: sim.Timing{PollHold: 500 * time.Millisecond}})
	c.createSecret(map[string]string{"github_token": sim.PAT})
	c.kubectl("create", "configmap", "timeouts", "--from-literal=RUNNER_INIT_OFFLINE_TIMEOUT="+offlineTimeout.String())
	c.run(nil, "helm", append([]string{
		"install", "runners", arcChart("gha-runner-scale-set"),
		"--set=githubConfigSecret=github,githubConfigUrl=" + c.GitHub.APIURL() + "/acme/app",
	}, flags...)...)
	// ARC needs its GitHub to finish the deletion.
	t.Cleanup(func() {
		if t.Failed() {
			c.describe()
		}
		c.kubectl("delete", "autoscalingrunnerset", "runners")
	})
	c.AwaitCalls(sim.To(sim.ScaleSetPoll), 1)
	return &scaleSet{c, c.watchExits()}
}
