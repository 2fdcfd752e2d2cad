//go:build linux

package bench_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/bench/cue"
	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// timeStart measures from just before the fork to the first line of the listener's main function.
func (s *stage) timeStart(p program, env harness.Env) time.Duration {
	s.b.Helper()
	process, listener := s.start(p, env)
	exit := stop(process)
	return listener.hello.At.Sub(exit.At.Add(-exit.Took))
}

func startWithJITConfig(b *testing.B) []row {
	b.Helper()
	s, programs := newStage(b, sim.Options{}), lineUp(tini, dumbInit, catatonit)
	needTini(b, programs)
	took := interleave(100, programs, func(p program) time.Duration { return s.timeStart(p, s.jitConfig()) })
	more := took[runnerInit].median() - took[tini].median()
	return []row{{"Start with a JIT config, over tini", more, "ms", target{atMost: 15}, compare(programs, took)}}
}

// startWithCredentials takes off the time of one handshake and request, made from this process.
func startWithCredentials(b *testing.B) []row {
	b.Helper()
	const rounds, roundTrip = 100, "round trip"
	s := newStage(b, sim.Options{TLS: true})
	kinds := []string{"PAT", "App"}
	settings := map[string]harness.Env{"PAT": overTLS(s.Rig, withPAT()), "App": overTLS(s.Rig, withApp(s.GitHub))}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(s.GitHub.CA())
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}

	took := interleave(rounds, append(kinds, roundTrip), func(kind string) time.Duration {
		if kind != roundTrip {
			return s.timeStart(runnerInit, settings[kind].With(harness.Env{"RUNNER_API_URL": s.GitHub.APIURLFor(kind)}))
		}
		began := time.Now()
		get(b, client, s.GitHub.APIURL())
		return time.Since(began)
	})
	var rows []row
	for _, kind := range kinds {
		calls := s.GitHub.Calls(func(c sim.Call) bool { return c.Client == kind && c.Endpoint != sim.DeleteRunner })
		detail := fmt.Sprintf("%v with %d API call(s), less a round trip of %v", took[kind], len(calls)/(1+rounds), took[roundTrip])
		rows = append(rows, row{"Start with an ephemeral " + kind, took[kind].median() - took[roundTrip].median(), "ms", target{}, detail})
	}
	return rows
}

// readiness asks /readyz as the listener's line comes out of the supervisor, and
// again at once if that was too early. The figure includes the request.
func readiness(b *testing.B) []row {
	b.Helper()
	s, early := newStage(b, sim.Options{}), 0
	took := interleave(100, []program{runnerInit}, func(p program) time.Duration {
		stdout, toPipe := pipe(b)
		process, listener := s.start(p, s.jitConfig(), toPipe)
		defer stop(process)
		readyz := "http://" + process.HealthAddr() + "/readyz"
		if get(b, http.DefaultClient, readyz) == http.StatusOK {
			b.Fatal("ready before the listener listens")
		}
		listener.order(cue.Order{Stdout: listeningLine})
		_, err := io.ReadFull(stdout, make([]byte, len(listeningLine)))
		must(b, err)
		for get(b, http.DefaultClient, readyz) != http.StatusOK {
			early++
		}
		ready := time.Now()
		return ready.Sub(listener.report().At)
	})[runnerInit]
	detail := fmt.Sprintf("%v; %d request(s) came too early", took, early)
	return []row{{"Listening to ready", took.median(), "ms", target{}, detail}}
}

func get(b *testing.B, client *http.Client, url string) (status int) {
	b.Helper()
	response, err := client.Get(url)
	must(b, err)
	defer func() { _ = response.Body.Close() }()
	_, err = io.Copy(io.Discard, response.Body)
	must(b, err)
	return response.StatusCode
}

// stopping sends SIGTERM to a supervisor whose listener takes so long to exit.
func stopping(linger time.Duration) func(*harness.Supervisor, *puppet) cue.Report {
	return func(process *harness.Supervisor, listener *puppet) cue.Report {
		listener.do(cue.Order{Linger: linger})
		process.Signal(syscall.SIGTERM)
		return listener.report()
	}
}

// exits measures from the listener's last instruction to the return of our wait for its supervisor.
func exits(b *testing.B) []row {
	b.Helper()
	s, programs := newStage(b, sim.Options{}), lineUp(tini)
	var rows []row
	for _, ending := range []struct {
		name string
		want harness.Outcome
		end  func(*harness.Supervisor, *puppet) cue.Report
	}{
		{"an ephemeral job", harness.JobCompleted, func(_ *harness.Supervisor, listener *puppet) cue.Report {
			worker := s.startJob(listener)
			time.Sleep(100 * time.Millisecond) // No real job is shorter.
			worker.do(cue.Order{Exit: new(0)})
			listener.report()
			return listener.retire()
		}},
		// A real listener ends its session before it exits, which takes a round trip to GitHub.
		{"an idle stop of 30 ms", harness.StopRequested, stopping(30 * time.Millisecond)},
		{"an instant idle stop", harness.StopRequested, stopping(0)},
		{"a fatal error", harness.ListenerFailed, func(_ *harness.Supervisor, listener *puppet) cue.Report {
			return listener.do(cue.Order{Stderr: "An error occurred: Error: Unauthorized\n", Exit: new(1)})
		}},
	} {
		took := interleave(30, programs, func(p program) time.Duration {
			process, listener := s.startListening(p)
			ended := ending.end(process, listener).At
			if p == runnerInit {
				process.AwaitExit(ending.want)
			}
			return process.Wait().At.Sub(ended)
		})
		rows = append(rows, row{"Exit after " + ending.name, took[runnerInit].median(), "ms", target{}, compare(programs, took)})
	}
	return rows
}
