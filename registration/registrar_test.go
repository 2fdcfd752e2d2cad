package registration

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestBackOffGrowsFromASecondToThirty(t *testing.T) {
	pauses := newBackOff(time.Second, 30*time.Second)
	if first := pauses.NextBackOff(); first < time.Second/2 || first > 3*time.Second/2+1 {
		t.Errorf("the first pause is %v", first)
	}
	for i := range 100 {
		if pause := pauses.NextBackOff(); pause > 30*time.Second+1 || i > 5 && pause < 10*time.Second {
			t.Errorf("pause %d is %v", i, pause)
		}
	}
}

func TestLongDefaultNamesFitAndStayApart(t *testing.T) {
	stem := strings.Repeat("n", maxNameLength)
	a, b, suffixed := fitName(stem+"-a"), fitName(stem+"-b"), withSuffix(stem, "abcdef")
	if a == b || a != fitName(stem+"-a") || fitName(stem) != stem || len(a) != maxNameLength || len(suffixed) != maxNameLength {
		t.Errorf("got %q, %q and %q", a, b, suffixed)
	}
}

// withPAT returns a config whose registrar never gets as far as a call, if token fails.
func withPAT(t *testing.T, token Secret) Config {
	t.Helper()
	target, err := ParseTarget("http://127.0.0.1:1/acme")
	if err != nil {
		t.Fatal(err)
	}
	return Config{Home: t.TempDir(), Target: target, Credentials: PAT(token), Env: []string{}}
}

func TestCallsGiveUpWaitingForTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, err := New(withPAT(t, func(ctx context.Context) (string, error) {
			<-ctx.Done()
			return "", ctx.Err()
		}))
		if err != nil {
			t.Fatal(err)
		}
		go func() { _, _ = r.Register(t.Context()) }()
		synctest.Wait()

		for name, call := range map[string]func(context.Context) error{
			"Remove":   r.Remove,
			"Check":    func(ctx context.Context) error { return r.Check(ctx)[0].Err },
			"Register": func(ctx context.Context) error { _, err := r.Register(ctx); return err },
		} {
			const limit = 100 * time.Millisecond
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			start := time.Now()
			if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != limit {
				t.Errorf("%s gave %v after %v, want the deadline's error after %v", name, err, time.Since(start), limit)
			}
			cancel()
		}
	})
}

func TestOnAttemptMayCallTheRegistrar(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r *Registrar
		removal := errors.New("OnAttempt was not called")
		config := withPAT(t, func(context.Context) (string, error) { return "", Permanent(errors.New("sealed")) })
		config.OnAttempt = func(Attempt) { removal = r.Remove(t.Context()) }
		r, err := New(config)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := r.Register(t.Context()); detail(err).Kind != Rejected || removal != nil {
			t.Errorf("got %v and the removal's %v, want a rejection and no error", err, removal)
		}
	})
}
