package registration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/runner/identity"
	"github.com/runner-init/runner-init/internal/trust"
)

// Registrar looks after the registration of one runner in one home. Its methods
// can be called from any goroutine, and take turns.
type Registrar struct {
	config   Config
	listener runner.Installation
	home     identity.Place

	mu     sync.Mutex
	client *client
	// name is the name to register: the configured one, or a default with a suffix.
	name    string
	groupID int64
	// noJIT is set for a server that cannot make just-in-time configs.
	noJIT bool
	// lookedAtHome is set once the files that were there at the start have been considered.
	lookedAtHome bool
	ledger       ledger
}

// Attempt is the outcome of one try at registering.
type Attempt struct {
	// Err is nil for a success.
	Err *Error
	// RetryAt is when the next try is due, and zero if there will be none.
	RetryAt time.Time
}

// New returns a registrar, and makes no call. Its error joins an [*Error] of
// kind [InvalidConfig] for each fault of the config, whose text starts with the
// name of its input.
func New(config Config) (*Registrar, error) {
	owner, userErr := proc.LookupUser(config.User)
	extraCAs, caErr := trust.Load(config.CAFile)
	return newRegistrar(config, owner, extraCAs, invalid(InputUser, userErr), invalid(InputCAFile, caErr))
}

// NewResolved is [New] for the supervisor, which has looked up Config.User and
// read Config.CAFile already. Other programs use New.
func NewResolved(config Config, owner *proc.User, extraCAs []byte) (*Registrar, error) {
	return newRegistrar(config, owner, extraCAs)
}

func newRegistrar(config Config, owner *proc.User, extraCAs []byte, faults ...error) (*Registrar, error) {
	faults = append(config.faults(), faults...)
	config = config.withDefaults()

	transport, err := newTransport(config.Env, extraCAs)
	faults = append(faults, invalid(InputProxy, err))
	home, err := filepath.Abs(config.Home)
	faults = append(faults, invalid(InputHome, err))
	api := &client{
		http:        &http.Client{Transport: transport, CheckRedirect: checkRedirect},
		credentials: config.Credentials,
		classifier:  classifier{target: config.Target, credentials: config.Credentials.kind},
		log:         config.Logger,
	}
	if config.APIURL != "" {
		api.base, err = parseAPIURL(config.APIURL)
		faults = append(faults, invalid(InputAPIURL, err))
	}
	if err := errors.Join(faults...); err != nil {
		return nil, err
	}

	dir := homefs.Dir{Path: home, Owner: owner}
	return &Registrar{
		config:   config,
		listener: runner.Installation{Home: dir, Env: config.Env},
		home:     identity.Place{Dir: dir},
		client:   api,
		name:     config.requestedName(),
	}, nil
}

func (c Config) requestedName() string { return cmp.Or(c.Name, c.DefaultName) }

// Register leaves a verified registration in the home, and describes it.
//
// The first call reuses a registration that is there, if that is not ephemeral
// and was made with the same target, name, labels and group. A later call
// replaces the earlier one's.
//
// The error is ctx's own if that ended, and else an [*Error]. After any outcome
// a runner may exist, so call [Registrar.Remove] when it is no longer wanted.
func (r *Registrar) Register(ctx context.Context) (Runner, error) {
	defer r.lock()()
	if runner, reused, err := r.reuse(); reused || err != nil {
		return runner, err
	}
	deadline := time.Now().Add(r.config.RegisterTimeout)
	bounded, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()

	var cause *Error
	for pauses := newBackOff(time.Second, 30*time.Second); ; {
		runner, err := r.attempt(bounded)
		if err == nil {
			r.config.OnAttempt(Attempt{})
			return runner, nil
		}
		if ctx.Err() != nil {
			return Runner{}, ctx.Err()
		}
		failure := detail(err)
		if !failure.canPass() {
			r.config.OnAttempt(Attempt{Err: failure})
			return Runner{}, failure
		}
		// An attempt that the deadline cut short says less than the one before it.
		if cause == nil || time.Now().Before(deadline) {
			cause = failure
		}
		attempt := Attempt{Err: cause}
		retryAt := time.Now().Add(r.client.limit.pause(pauses.NextBackOff(), deadline))
		if retryAt.Before(deadline) {
			attempt.RetryAt = retryAt
		}
		r.config.OnAttempt(attempt)
		if !sleepUntil(bounded, retryAt) {
			return Runner{}, cmp.Or(ctx.Err(), r.timedOut(cause))
		}
	}
}

func (r *Registrar) timedOut(cause *Error) error {
	e := *cause
	e.Kind = TimedOut
	e.Err = fmt.Errorf("still not registered after %v: %w", r.config.RegisterTimeout, cause.Err)
	return &e
}

// RateLimitRemaining returns how many calls GitHub last said are left, if it has said. It never blocks.
func (r *Registrar) RateLimitRemaining() (calls int, known bool) {
	if remaining := r.client.limit.remaining.Load(); remaining != nil {
		return *remaining, true
	}
	return 0, false
}

// lock returns its unlock. Calls are minutes apart at least, so no connection is kept.
func (r *Registrar) lock() (unlock func()) {
	r.mu.Lock()
	return func() {
		r.client.http.CloseIdleConnections()
		r.mu.Unlock()
	}
}

// newBackOff doubles from about first up to longest, and varies each pause by half.
func newBackOff(first, longest time.Duration) backoff.BackOff {
	const jitter = 0.5
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(first),
		backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(jitter),
		backoff.WithMaxInterval(time.Duration(float64(longest)/(1+jitter))),
		backoff.WithMaxElapsedTime(0),
	)
}

func sleepUntil(ctx context.Context, at time.Time) bool {
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(at)):
	}
	return ctx.Err() == nil
}
