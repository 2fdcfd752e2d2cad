//go:build docker

package docker_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

func TestREADMEsContainerServesAJobAndDrains(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	c.run(withPAT().With(harness.Env{"RUNNER_INIT_GRACE_PERIOD": "1h"}), "--stop-timeout=3600", runnerImage)
	c.wantOutput(`id -u; sudo id -u; echo "${PATH##*:}"`, "1001\n0\n/home/runner/.local/bin")

	job := c.HoldJob(sim.Job{})
	stop := c.command("docker", "stop", c.id)
	if err := stop.Start(); err != nil {
		t.Fatal(err)
	}
	c.awaitLog("draining")
	c.GitHub.Release(job)
	if err := stop.Wait(); err != nil {
		t.Errorf("docker stop: %v", err)
	}
	c.awaitSuccess(job)
	c.awaitExit(harness.StopRequested)
	c.WantNoRunners()
}

// Not parallel: Docker kills the container after 10 s, however busy the other tests keep the machine.
func TestStopWithTheDefaultTimeOutReportsTheJobAndRemovesTheRunner(t *testing.T) {
	c := newContainer(t)
	c.run(withPAT(), runnerImage)
	job := c.HoldJob(sim.Job{})

	c.docker("stop", c.id)
	c.awaitExit(harness.JobInterrupted)
	c.AwaitJob(job, sim.Cancelled)
	c.WantNoRunners()
}

func TestRestartedContainerServesAgainWithOneRegistration(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	c.run(withPAT(), runnerImage)
	c.shell("true")

	c.docker("restart", c.id)
	c.shell("true")
	c.OnlyRunner()
}

func TestHealthCheckFollowsTheListener(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	allowSessions := c.GitHub.Inject(sim.To(sim.CreateSession), sim.Always, sim.ServerError())
	// The command is the image's. Only its pace is the test's.
	c.run(withPAT(), "--health-interval=500ms", "--health-start-period=1ms", "--health-retries=1", runnerImage)
	c.AwaitCalls(sim.To(sim.CreateSession), 1)
	c.poll("the container to be unhealthy", func() bool { return c.state().Health.Status == "unhealthy" })

	allowSessions()
	c.poll("the container to be healthy", func() bool { return c.state().Health.Status == "healthy" })
}

func TestImageRunsTheCommandThatItIsGiven(t *testing.T) {
	t.Parallel()
	t.Run("another program", func(t *testing.T) {
		t.Parallel()
		c := newContainer(t)
		c.run(nil, runnerImage, "sh", "-c", "echo $$; exit 3")
		if code, log := c.docker("wait", c.id), c.log(); code != "3" || log != "1\n" {
			t.Errorf("the container exited with %s and printed %q, want 3 and the pid 1", code, log)
		}
	})
	t.Run("run.sh", func(t *testing.T) {
		t.Parallel()
		c := newContainer(t)
		jitConfig, _ := c.GitHub.NewJITConfig("runner")
		c.run(harness.Env{"ACTIONS_RUNNER_INPUT_JITCONFIG": jitConfig}, runnerImage, "/home/runner/run.sh")
		c.shell("true")
		c.awaitExit(harness.JobCompleted)
	})
}

func TestRootImagesJobsCanUseSudo(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	c.run(harness.Env{"REPO_URL": sim.Repo.URL(), "ACCESS_TOKEN": sim.PAT, "no_proxy": "example.invalid"}, rootImage)
	c.wantOutput("id -u; sudo -u runner id -u; sudo printenv no_proxy", "0\n1001\nexample.invalid")
}

func TestComposeFileComesUpHealthyAndGoesDownClean(t *testing.T) {
	t.Parallel()
	c := newContainer(t)
	override, err := json.Marshal(map[string]map[string]struct {
		Image       string      `json:"image"`
		Environment harness.Env `json:"environment"`
	}{"services": {"runner": {runnerImage, c.simulatorEnv()}}})
	if err != nil {
		t.Fatal(err)
	}
	files := []string{"--file", "../../deploy/compose/compose.yaml", "--file", c.File("override.json", string(override))}
	compose := func(args string) string {
		cmd := c.command("docker-compose", append(files, strings.Fields(args)...)...)
		cmd.Env = append(os.Environ(), "RUNNER_URL="+sim.Repo.URL(), "GITHUB_PAT="+sim.PAT)
		return c.output(cmd)
	}

	compose("up --no-build --wait")
	c.adopt(compose("ps --quiet"))
	if runner := c.OnlyRunner(); !runner.Online {
		t.Errorf("the service is healthy, but its runner is offline: %+v", runner)
	}
	c.awaitSuccess(c.GitHub.Queue(sim.Job{Labels: []string{"compose"}}))

	compose("down")
	c.WantNoRunners()
}
