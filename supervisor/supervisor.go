package supervisor

import (
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/metrics"
	"github.com/runner-init/runner-init/internal/prepare"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/settings"
	"github.com/runner-init/runner-init/internal/trust"
	"github.com/runner-init/runner-init/registration"
)

// stuckAfter is how long the loop may spend on one event, which takes it microseconds.
const stuckAfter = 30 * time.Second

// Supervisor looks after one runner, once. Its methods can be called from any goroutine.
type Supervisor struct {
	config    Config
	host      host
	plan      prepare.Plan
	registrar *registration.Registrar
	metrics   *metrics.Metrics

	ran       atomic.Bool
	events    chan event
	ended     chan struct{}
	aborted   chan struct{}
	abortOnce sync.Once

	status atomic.Pointer[health.Status]
	// handlingSince is nil while the loop waits for an event.
	handlingSince atomic.Pointer[time.Time]
}

// host is what [Main] lends to a supervisor.
type host struct {
	// init is nil inside another program, whose orphans are not ours.
	init    *proc.Init
	dropped *atomic.Uint64
}

// New returns a supervisor, and starts nothing. The error is an [*Error] that
// names every fault of the config.
func New(config Config) (*Supervisor, error) {
	s, faults := build(config, host{dropped: new(atomic.Uint64)})
	if len(faults) > 0 {
		return nil, invalidConfig(faults)
	}
	return s, nil
}

func build(config Config, h host) (*Supervisor, []settings.Fault) {
	c := config.resolved()
	owner, userErr := proc.LookupUser(c.User)
	extraCAs, caErr := trust.Load(c.CAFile)
	s := &Supervisor{
		config:  c,
		host:    h,
		plan:    planFor(c, owner, extraCAs),
		events:  make(chan event, 16),
		ended:   make(chan struct{}),
		aborted: make(chan struct{}),
	}
	runner := c.Config
	runner.Env, runner.OnAttempt = s.plan.Listener.Env, s.onAttempt
	var err error
	s.registrar, err = registration.NewResolved(runner, owner, extraCAs)
	if faults := slices.Concat(c.faults(), c.registrarFaults(err), c.faultOf(settings.User, userErr), c.faultOf(settings.CAFile, caErr)); len(faults) > 0 {
		return nil, faults
	}
	s.status.Store(&health.Status{State: health.Starting, Since: time.Now()})
	s.metrics = metrics.New(metrics.Sources{
		State:              func() health.State { return s.status.Load().State },
		RateLimitRemaining: s.registrar.RateLimitRemaining,
		Reaped:             h.init.Reaped,
		DroppedBytes:       h.dropped.Load,
	})
	return s, nil
}

func planFor(c Config, owner *proc.User, extraCAs []byte) prepare.Plan {
	if owner != nil {
		owner.Groups = append(owner.Groups, c.options.Groups...)
	}
	plan := prepare.Plan{
		Listener:    runner.Installation{Home: homefs.Dir{Path: c.Home, Owner: owner}},
		AssetsDir:   c.AssetsDir,
		WorkPath:    runner.WorkPath(c.Home, c.WorkDir),
		AllowRoot:   c.AllowRoot,
		MinFreeDisk: c.MinFreeDisk,
		ExtraCAs:    extraCAs,
		Options:     *c.options,
		Env:         c.Env,
		Hooks:       &prepare.Hooks{Dir: c.HooksDir, Timeout: c.AttemptTimeout, Log: c.Logger},
		Log:         c.Logger,
	}
	plan.Listener.Env = plan.Environment()
	return plan
}

func (s *Supervisor) policy() policy {
	c := s.config
	return policy{
		credentials:    c.Credentials.Kind(),
		ephemeral:      c.Ephemeral,
		deregister:     c.Deregister,
		maxJobs:        c.MaxJobs,
		maxRestarts:    c.MaxRestarts,
		offline:        c.OfflineTimeout,
		grace:          c.GracePeriod,
		graceVariable:  c.options.Variable(settings.GracePeriod),
		idle:           c.IdleTimeout,
		prepareLimit:   s.plan.Limit(),
		registerLimit:  c.RegisterTimeout,
		postStopLimit:  s.plan.Hooks.Limit(prepare.PostStop),
		jitter:         rand.Float64(),
		deprecatedCode: c.options.DeprecatedCode,
		lostCode:       c.options.LostCode,
	}
}

// Run supervises the runner until its work is done or it fails. Ending ctx
// asks for a stop, as SIGTERM does: a running job is drained, and Run returns
// within the grace period.
//
// Nil means exit code 0, and [Supervisor.Status] then has the reason. A failure
// is an [*Error]. Run can be called once.
//
// Run reaps only its own children, so a program that is PID 1 should use [Main].
func (s *Supervisor) Run(ctx context.Context) error {
	if !s.ran.CompareAndSwap(false, true) {
		return errors.New("cannot run a supervisor twice")
	}
	if outcome, _ := s.run(ctx); outcome.isFailure() {
		return outcome
	}
	return nil
}

// Abort asks for a stop that does not wait for a running job, as a second
// signal does: the listener cancels the job.
func (s *Supervisor) Abort() { s.abortOnce.Do(func() { close(s.aborted) }) }

// Status returns a snapshot, from memory.
func (s *Supervisor) Status() health.Status {
	status := cloneStatus(*s.status.Load())
	if since := s.handlingSince.Load(); since != nil {
		status.Stuck = time.Since(*since) > stuckAfter
	}
	return status
}

func cloneStatus(status health.Status) health.Status {
	status.Runner.Labels = slices.Clone(status.Runner.Labels)
	if status.Job != nil {
		status.Job = new(*status.Job)
	}
	if status.Exit != nil {
		status.Exit = new(*status.Exit)
	}
	return status
}

// Handler serves the routes of [health.Handler], and /metrics.
func (s *Supervisor) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.metrics.Handler())
	mux.Handle("GET /", health.Handler(s.Status))
	return mux
}

// post hands an event to the loop, unless that has ended.
func (s *Supervisor) post(e event) {
	select {
	case s.events <- e:
	case <-s.ended:
	}
}

func (s *Supervisor) onAttempt(attempt registration.Attempt) {
	switch {
	case attempt.Err == nil:
		s.metrics.Attempted(metrics.Success)
	case attempt.Err.Kind == registration.RateLimited:
		s.metrics.Attempted(metrics.RateLimited)
	case attempt.Err.Kind == registration.Transient:
		s.metrics.Attempted(metrics.Retry)
	default:
		s.metrics.Attempted(metrics.Rejected)
	}
	e := attempted{retryAt: attempt.RetryAt}
	if attempt.Err != nil {
		e.failure = attempt.Err.Err.Error() + s.config.pointerTo(attempt.Err.Input)
	}
	s.post(e)
	if s.config.OnAttempt != nil {
		s.config.OnAttempt(attempt)
	}
}
