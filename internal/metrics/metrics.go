// Package metrics exports a supervisor's figures to Prometheus.
package metrics

import (
	"net/http"
	"runtime"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/buildinfo"
	"github.com/runner-init/runner-init/internal/runner"
)

// Outcome is how a registration attempt ended.
type Outcome string

// The outcomes of an attempt.
const (
	Success     Outcome = "success"
	Retry       Outcome = "retry"
	RateLimited Outcome = "rate_limited"
	Rejected    Outcome = "rejected"
)

// Cause is why the listener was restarted.
type Cause string

// The causes of a restart.
const (
	Crash            Cause = "crash"
	Frozen           Cause = "frozen"
	RegistrationLost Cause = "registration_lost"
	JobLost          Cause = "job_lost"
	SessionConflict  Cause = "session_conflict"
	InvalidFiles     Cause = "invalid_files"
	RepeatedUpdate   Cause = "repeated_update"
)

// Interrupted is the result of a job that was lost with its listener.
const Interrupted runner.Result = "Interrupted"

// Sources are the figures that others keep. They are read at each scrape.
type Sources struct {
	State              func() health.State
	RateLimitRemaining func() (int, bool)
	Reaped             func() uint64
	DroppedBytes       func() uint64
}

// Type is a Prometheus metric type.
type Type string

const (
	gauge     Type = "gauge"
	counter   Type = "counter"
	histogram Type = "histogram"
)

// Description documents a metric.
type Description struct {
	Name string
	Type Type
	Help string
	// Labels has a label's name and, for the first, its values.
	Labels, Values []string
}

// Metrics is one supervisor's metrics, on a registry of their own.
type Metrics struct {
	registry     *prometheus.Registry
	descriptions []Description

	attempts, restarts, jobs *prometheus.CounterVec
	timeToReady              *prometheus.GaugeVec
	jobDuration              prometheus.Histogram
}

// New returns metrics at zero. Every series of a counter exists from the start,
// so that a rate sees its first step.
func New(sources Sources) *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	states := texts(health.States()...)
	m.live(Description{"state", gauge, "1 for the present state, and 0 for the others.", []string{"state"}, states},
		func(state string) (float64, bool) { return oneIf(state == string(sources.State())), true })
	m.live(Description{Name: "ready", Type: gauge, Help: "1 while the runner is idle or busy."},
		func(string) (float64, bool) { return oneIf(sources.State().Ready()), true })
	m.attempts = m.counterBy("registration_attempts_total", "Attempts to register.", "outcome", texts(Success, Retry, RateLimited, Rejected))
	m.timeToReady = prometheus.NewGaugeVec(prometheus.GaugeOpts(m.describe(Description{
		Name: "time_to_ready_seconds", Type: gauge, Help: "Time from the start to being ready for the first time. Absent until then.",
	})), nil)
	m.restarts = m.counterBy("restarts_total", "Recoveries of the listener.", "cause",
		texts(Crash, Frozen, RegistrationLost, JobLost, SessionConflict, InvalidFiles, RepeatedUpdate))
	var results []string
	for _, result := range append(runner.Results(), Interrupted) {
		results = append(results, resultLabel(result))
	}
	m.jobs = m.counterBy("jobs_total", "Jobs that have ended.", "result", results)
	duration := m.describe(Description{Name: "job_duration_seconds", Type: histogram, Help: "How long jobs ran."})
	m.jobDuration = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: duration.Name, Help: duration.Help, Buckets: []float64{10, 30, 60, 180, 600, 1800, 3600, 10800, 21600},
	})
	m.live(Description{Name: "api_rate_limit_remaining", Type: gauge, Help: "API calls left, by GitHub's latest answer. Absent until one says."},
		func(string) (float64, bool) {
			calls, known := sources.RateLimitRemaining()
			return float64(calls), known
		})
	m.live(Description{Name: "reaped_processes_total", Type: counter, Help: "Orphans that were reaped."},
		func(string) (float64, bool) { return float64(sources.Reaped()), true })
	m.live(Description{Name: "output_dropped_bytes_total", Type: counter, Help: "Output that was dropped because nobody read it."},
		func(string) (float64, bool) { return float64(sources.DroppedBytes()), true })
	build := Description{Name: "build_info", Type: gauge, Help: "Always 1.", Labels: []string{"version", "goversion"}}
	info := prometheus.NewGaugeVec(prometheus.GaugeOpts(m.describe(build)), build.Labels)
	info.WithLabelValues(buildinfo.Version(), runtime.Version()).Set(1)
	m.registry.MustRegister(m.timeToReady, m.jobDuration, info)
	return m
}

// Descriptions documents every metric.
func Descriptions() []Description { return New(Sources{}).descriptions }

// Handler serves the metrics. A compressor would cost more memory than all else here.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{DisableCompression: true})
}

// Attempted counts an attempt to register.
func (m *Metrics) Attempted(outcome Outcome) { m.attempts.WithLabelValues(string(outcome)).Inc() }

// Restarted counts a recovery.
func (m *Metrics) Restarted(cause Cause) { m.restarts.WithLabelValues(string(cause)).Inc() }

// BecameReady records the time to readiness.
func (m *Metrics) BecameReady(after time.Duration) {
	m.timeToReady.WithLabelValues().Set(after.Seconds())
}

// JobEnded counts a job.
func (m *Metrics) JobEnded(result runner.Result, duration time.Duration) {
	m.jobs.WithLabelValues(resultLabel(result)).Inc()
	m.jobDuration.Observe(duration.Seconds())
}

func resultLabel(result runner.Result) string {
	return strings.ToLower(strings.Replace(string(result), "WithIssues", "_with_issues", 1))
}

func (m *Metrics) describe(d Description) prometheus.Opts {
	d.Name = "runner_init_" + d.Name
	m.descriptions = append(m.descriptions, d)
	return prometheus.Opts{Name: d.Name, Help: d.Help}
}

func (m *Metrics) counterBy(name, help, label string, values []string) *prometheus.CounterVec {
	labels := []string{label}
	vec := prometheus.NewCounterVec(prometheus.CounterOpts(m.describe(Description{name, counter, help, labels, values})), labels)
	for _, value := range values {
		vec.WithLabelValues(value)
	}
	m.registry.MustRegister(vec)
	return vec
}

func (m *Metrics) live(d Description, read func(labelValue string) (value float64, known bool)) {
	opts := m.describe(d)
	metric := liveMetric{prometheus.NewDesc(opts.Name, opts.Help, d.Labels, nil), prometheus.GaugeValue, d.Values, read}
	if d.Type == counter {
		metric.valueType = prometheus.CounterValue
	}
	m.registry.MustRegister(metric)
}

// liveMetric has at most one label, and is read at each scrape.
type liveMetric struct {
	desc        *prometheus.Desc
	valueType   prometheus.ValueType
	labelValues []string
	read        func(string) (float64, bool)
}

func (l liveMetric) Describe(descs chan<- *prometheus.Desc) { descs <- l.desc }

func (l liveMetric) Collect(metrics chan<- prometheus.Metric) {
	if l.labelValues == nil {
		if value, known := l.read(""); known {
			metrics <- prometheus.MustNewConstMetric(l.desc, l.valueType, value)
		}
	}
	for _, label := range l.labelValues {
		value, _ := l.read(label)
		metrics <- prometheus.MustNewConstMetric(l.desc, l.valueType, value, label)
	}
}

func texts[T ~string](values ...T) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = string(value)
	}
	return out
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
