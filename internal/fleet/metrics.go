package fleet

import (
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/buildinfo"
	"github.com/runner-init/runner-init/internal/fleetapi"
)

// task is a kind of the fleet's own work, for counting its failures.
type task string

const (
	marking   task = "mark"
	recording task = "event"
	removing  task = "ghost"
)

// longestJob is GitHub's limit for a job on a self-hosted runner.
const longestJob = 5 * 24 * time.Hour

type metrics struct {
	registry                                          *prometheus.Registry
	jobs, exits, failures, requests                   *prometheus.CounterVec
	ghosts                                            prometheus.Counter
	deprecations                                      *prometheus.GaugeVec
	jobDuration, peakMemory, memoryShare, timeToReady prometheus.Histogram
}

func newMetrics(views func() (views []view, isLeading bool)) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registerer := prometheus.WrapRegistererWithPrefix("runner_fleet_", m.registry)
	add := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets ...float64) prometheus.Histogram {
		return add.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}

	m.jobs = counter("jobs_total", "Jobs that have ended. The cause is empty where the runner's surroundings were not at fault.", "result", "cause")
	m.exits = counter("exits_total", "Runner containers that have ended.", "reason")
	m.failures = counter("failures_total", "The fleet's own calls that failed.", "task")
	m.requests = counter("broker_requests_total", "Requests to the broker, by what was done or by the reason for the refusal.", "outcome")
	m.ghosts = add.NewCounter(prometheus.CounterOpts{Name: "ghosts_removed_total", Help: "Registrations that were removed after their pod had gone."})
	m.jobDuration = histogram("job_duration_seconds", "How long jobs ran.", 10, 30, 60, 180, 600, 1800, 3600, 10800, 21600)
	m.peakMemory = histogram("job_memory_peak_bytes", "Each job's peak memory, without reclaimable cache.", prometheus.ExponentialBuckets(128<<20, 2, 11)...)
	m.memoryShare = histogram("job_memory_limit_ratio", "That peak as a share of the container's limit, where it has one.", 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1)
	m.timeToReady = histogram("time_to_ready_seconds", "Time from a pod's creation until its runner first listened.", 1, 2, 5, 10, 20, 40, 80, 160, 320, 640)
	m.deprecations = add.NewGaugeVec(prometheus.GaugeOpts{
		Name: "version_deprecation_timestamp_seconds", Help: "When GitHub starts to refuse a runner version that is in use. Absent until it names a date.",
	}, []string{"version"})
	build := prometheus.Labels{"version": buildinfo.Version(), "goversion": runtime.Version()}
	add.NewGauge(prometheus.GaugeOpts{Name: "build_info", Help: "Always 1.", ConstLabels: build}).Set(1)
	registerer.MustRegister(podCollector(views))

	// Every series starts at zero, so that a rate sees its first step.
	for _, result := range health.Results() {
		for _, cause := range append(health.Causes(), "") {
			m.jobs.WithLabelValues(string(result), string(cause))
		}
	}
	for _, reason := range reasons() {
		m.exits.WithLabelValues(string(reason))
	}
	for _, task := range []task{marking, recording, removing} {
		m.failures.WithLabelValues(string(task))
	}
	for _, outcome := range []outcome{granted, removed, checked} {
		m.requests.WithLabelValues(string(outcome))
	}
	for reason := range fleetapi.Statuses() {
		m.requests.WithLabelValues(string(reason))
	}
	return m
}

func podCollector(views func() ([]view, bool)) prometheus.Collector {
	pods := prometheus.NewDesc("pods", "Runner pods in each state. All are 0 on a replica that stands by.", []string{"state"}, nil)
	leader := prometheus.NewDesc("leader", "1 on the replica that does the work, and 0 on one that stands by.", nil, nil)
	return prometheus.CollectorFunc(func(metrics chan<- prometheus.Metric) {
		all, isLeading := views()
		counts := make(map[health.State]float64)
		for _, v := range all {
			counts[v.state]++
		}
		for _, state := range append(health.States(), unknownState) {
			metrics <- prometheus.MustNewConstMetric(pods, prometheus.GaugeValue, counts[state], string(state))
		}
		metrics <- prometheus.MustNewConstMetric(leader, prometheus.GaugeValue, map[bool]float64{true: 1}[isLeading])
	})
}

func (m *metrics) countJob(job health.Job) {
	m.jobs.WithLabelValues(string(job.Result), string(job.Cause)).Inc()
	if !job.Ended.IsZero() {
		observe(m.jobDuration, job.Ended.Sub(job.Started).Seconds(), longestJob.Seconds())
	}
	if peak, limit := job.Usage.MemoryPeakBytes, job.Usage.MemoryLimitBytes; peak != nil {
		observe(m.peakMemory, float64(*peak), 4<<40)
		if limit != nil && *limit > 0 {
			observe(m.memoryShare, float64(*peak)/float64(*limit), 1)
		}
	}
}

// observe bounds a figure from a pod, since one absurd value would spoil a histogram's sum for good.
func observe(histogram prometheus.Histogram, value, largest float64) {
	histogram.Observe(min(max(value, 0), largest))
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}
