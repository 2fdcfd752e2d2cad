//go:build k8s

package k8s_test

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/sim"
)

func TestJobFindsNoCredential(t *testing.T) {
	t.Parallel()
	t.Run("PAT", func(t *testing.T) {
		t.Parallel()
		c := newChartCluster(t)
		c.install(nil, "")
		c.wantNoneFound(c.search(), c.GitHub.Secrets())
	})
	t.Run("App", func(t *testing.T) {
		t.Parallel()
		c := newCluster(t, restricted)
		// The simulator's own key is also every runner's, which jobs can read.
		key, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			t.Fatal(err)
		}
		app := sim.NewApp()
		app.Key = key
		c.GitHub.AddApp(app)
		c.createSecret(map[string]string{"github_app_id": fmt.Sprint(app.ID), "github_app_private_key": app.PEM()})
		c.install(nil, "credentials.type=app")

		lineOfKey := strings.Split(app.PEM(), "\n")[2]
		c.wantNoneFound(c.search(), append(c.GitHub.Secrets(), lineOfKey))
	})
}

// kernelMount matches the mounts that hold no one's files. The search reads /proc in its own way.
var kernelMount = regexp.MustCompile(`^/(dev|dev/pts|(proc|sys)(/.*)?)?$`)

// search returns what a job can read, by path, while the equal of an exec probe is running.
func (c *cluster) search() map[string][]byte {
	c.t.Helper()
	name := c.awaitReadyPod().Metadata.Name

	// Like a probe it is given the container's whole environment, but it stays for the search.
	probe := c.command(c.t.Context(), "kubectl", "exec", name, "--", "runner-init", "wait", "--url", "http://127.0.0.1:1")
	if err := probe.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = probe.Wait() }) // The end of the test kills it.
	probeCmdline := c.shell("until grep -lsxz wait /proc/[0-9]*/cmdline; do sleep 0.1; done")

	mounts := slices.DeleteFunc(strings.Fields(c.shell("cut -d ' ' -f 2 /proc/mounts")), kernelMount.MatchString)
	job := c.GitHub.Queue(sim.Steps(sim.Search(append(mounts, "/home", "/tmp", "/run", "/etc")...)))
	findings := c.AwaitJob(job, sim.Succeeded).Findings

	// A search that reads nothing would find nothing either.
	for _, path := range []string{"/proc/1/cmdline", probeCmdline, "/etc/hosts", "/home/runner/.credentials"} {
		if len(findings.Files[path]) == 0 {
			c.t.Errorf("the search did not read %s", path)
		}
	}
	findings.Files["the job's environment"] = []byte(strings.Join(findings.Env, "\n"))
	return findings.Files
}

func (c *cluster) wantNoneFound(files map[string][]byte, secrets []string) {
	c.t.Helper()
	for path, content := range files {
		for _, secret := range secrets {
			if bytes.Contains(content, []byte(secret)) {
				c.t.Errorf("a job can read %q in %s", secret, path)
			}
		}
	}
}
