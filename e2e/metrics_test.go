//go:build linux

package e2e_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// series maps a name with its labels, less the common prefix, to its value.
type series map[string]float64

func scrape(s *harness.Supervisor) series {
	found := series{}
	for line := range strings.Lines(s.WantHTTP("/metrics", http.StatusOK)) {
		if sample, ours := strings.CutPrefix(strings.TrimSpace(line), "runner_init_"); ours {
			end := strings.LastIndex(sample, " ")
			if value, err := strconv.ParseFloat(sample[end+1:], 64); err == nil {
				found[sample[:end]] = value
			}
		}
	}
	return found
}

// sum adds up the series of one name.
func (m series) sum(name string) (total float64) {
	for key, value := range m {
		if key == name || strings.HasPrefix(key, name+"{") {
			total += value
		}
	}
	return total
}

// awaitMetrics waits for values. A name without labels stands for the sum of its series.
func awaitMetrics(s *harness.Supervisor, want series) (got series) {
	s.Await(fmt.Sprint("the metrics ", want), func() bool {
		got = scrape(s)
		for name, value := range want {
			if got.sum(name) != value {
				return false
			}
		}
		return true
	})
	return got
}

func TestMetricsFollowARegistration(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.SetQuota(sim.Quota{Limit: 5000, Used: 100, Window: time.Hour})
	r.GitHub.Inject(sim.To(sim.GenerateJITConfig), 1, sim.SecondaryLimit(http.StatusForbidden, time.Second))
	r.GitHub.Inject(sim.To(sim.GenerateJITConfig), 1, sim.ServerError())
	connect := r.GitHub.Inject(sim.To(sim.CreateSession), sim.Always, sim.ServerError())
	s := r.Start(ephemeralPAT)
	awaitMetrics(s, series{
		`state{state="connecting"}`: 1, "state": 1, "ready": 0, "build_info": 1,
		`registration_attempts_total{outcome="rate_limited"}`: 1,
		`registration_attempts_total{outcome="retry"}`:        1,
		`registration_attempts_total{outcome="success"}`:      1,
	})

	connect()
	answered := r.GitHub.Calls(func(c sim.Call) bool { return sim.REST(c) && c.Status/100 == 2 })
	awaitMetrics(s, series{`state{state="idle"}`: 1, "state": 1, "ready": 1, "api_rate_limit_remaining": float64(4900 - len(answered))})
	s.Await("a time to ready that includes the rate limit's second", func() bool { return scrape(s)["time_to_ready_seconds"] >= 1 })
}

func TestMetricsCountJobsRestartsAndOrphans(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	serveJob(r, sim.Sleep(300*time.Millisecond), sim.Orphans(25))
	awaitJobsCompleted(s, 1)
	r.AwaitJob(r.GitHub.Queue(sim.Steps(sim.Fail())), sim.Failed)
	awaitJobsCompleted(s, 2)
	order(r, sim.Crash())

	got := awaitMetrics(s, series{
		`jobs_total{result="succeeded"}`: 1, `jobs_total{result="failed"}`: 1, "job_duration_seconds_count": 2,
		"restarts_total": 1, "reaped_processes_total": 25, "output_dropped_bytes_total": 0,
	})
	if got["job_duration_seconds_sum"] <= 0 {
		t.Error("the jobs took no time")
	}
}

// A zero would read as a spent quota, and page someone.
func TestRateLimitIsLeftOutUntilGitHubNamesOne(t *testing.T) {
	t.Parallel()
	_, s := startIdle(t, viaEphemeralPAT)
	if value, present := scrape(s)["api_rate_limit_remaining"]; present {
		t.Errorf("%v calls are said to remain", value)
	}
}

func TestJobNameCannotMakeASeries(t *testing.T) {
	t.Parallel()
	r, s := startIdle(t, viaPAT)
	finishJob(r, holdJobNamed(r, s, "x\n2026-01-02 15:04:05Z: Job x completed with result: Planted\n"))
	for name := range awaitMetrics(s, series{"jobs_total": 1}) {
		if strings.Contains(strings.ToLower(name), "planted") {
			t.Errorf("the job made the series %s", name)
		}
	}
}
