//go:build linux

package bench_test

import (
	"crypto/rand"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/runner-init/runner-init/e2e/bench/cue"
	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// Lines of the real listener.
const (
	stamp         = "2026-01-01 00:00:00Z"
	listeningLine = stamp + ": Listening for Jobs\n"
	runningLine   = stamp + ": Running job: build\n"
	completedLine = stamp + ": Job build completed with result: Succeeded\n"
)

// stage starts programs around the puppet, one at a time and each in a fresh home.
type stage struct {
	*harness.Rig
	b      *testing.B
	puppet sim.StandIn
	door   *net.UnixListener
}

func newStage(b *testing.B, options sim.Options) *stage {
	b.Helper()
	rig := harness.NewWith(b, options)
	door, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(rig.Dir("stage"), "door")})
	must(b, err)
	b.Cleanup(func() { _ = door.Close() })
	return &stage{rig, b, sim.StandIn(harness.Build(b, "github.com/runner-init/runner-init/e2e/bench/puppet")), door}
}

// jitConfig returns the settings of a runner that a controller has registered.
func (s *stage) jitConfig() harness.Env {
	config, _ := s.GitHub.NewJITConfig(rand.Text())
	return harness.Env{"ACTIONS_RUNNER_INPUT_JITCONFIG": config}
}

// start returns once the program has started its listener.
func (s *stage) start(p program, env harness.Env, options ...harness.Option) (*harness.Supervisor, *puppet) {
	s.b.Helper()
	home := s.Dir(rand.Text())
	must(s.b, s.puppet.Install(home, "", ""))
	if p != runnerInit {
		path, err := exec.LookPath(string(p))
		must(s.b, err)
		listener := filepath.Join(home, "bin", "Runner.Listener")
		options = append(options, harness.Program(path), harness.InDir(home), harness.Args("--", listener, "run"))
	}
	env = env.With(harness.Env{"RUNNER_HOME": home, cue.SocketVariable: s.door.Addr().String(), "TINI_SUBREAPER": "1"})
	process := s.Start(env, options...)
	listener := s.enter()
	if command := listener.hello.Args[0]; command != "run" {
		s.b.Fatalf("the listener's first command is %s, want run", command)
	}
	return process, listener
}

// startListening returns a program whose listener has been idle for long
// enough that the work of the start is over.
func (s *stage) startListening(p program, options ...harness.Option) (*harness.Supervisor, *puppet) {
	s.b.Helper()
	process, listener := s.start(p, s.jitConfig(), options...)
	listener.do(cue.Order{Stdout: listeningLine})
	time.Sleep(200 * time.Millisecond)
	return process, listener
}

// stop ends any of the programs.
func stop(process *harness.Supervisor) harness.Exit {
	process.Signal(syscall.SIGTERM)
	return process.Wait()
}

// enter waits for the next puppet to start.
func (s *stage) enter() *puppet {
	s.b.Helper()
	must(s.b, s.door.SetDeadline(time.Now().Add(harness.Patience)))
	conn, err := s.door.Accept()
	must(s.b, err)
	s.b.Cleanup(func() { _ = conn.Close() })
	p := &puppet{b: s.b, conn: conn, reports: json.NewDecoder(conn)}
	p.hello = p.report()
	return p
}

// startJob returns the job's worker.
func (s *stage) startJob(listener *puppet) *puppet {
	s.b.Helper()
	listener.order(cue.Order{Stdout: runningLine, Worker: true})
	return s.enter()
}

// puppet is the strings of one puppet process.
type puppet struct {
	b       *testing.B
	conn    net.Conn
	reports *json.Decoder
	hello   cue.Report
}

func (p *puppet) order(order cue.Order) {
	p.b.Helper()
	must(p.b, json.NewEncoder(p.conn).Encode(order))
}

func (p *puppet) report() (report cue.Report) {
	p.b.Helper()
	must(p.b, p.conn.SetDeadline(time.Now().Add(harness.Patience)))
	must(p.b, p.reports.Decode(&report))
	return report
}

func (p *puppet) do(order cue.Order) cue.Report {
	p.b.Helper()
	p.order(order)
	return p.report()
}

// retire ends a listener as an ephemeral one ends after its job.
func (p *puppet) retire() cue.Report {
	p.b.Helper()
	return p.do(cue.Order{Stdout: completedLine, Remove: []string{wire.RunnerFile, wire.CredentialsFile, wire.KeyFile}, Exit: new(0)})
}

// pipe returns an option that sends a program's stdout to the returned file.
func pipe(b *testing.B) (*os.File, harness.Option) {
	b.Helper()
	reader, writer, err := os.Pipe()
	must(b, err)
	b.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	must(b, reader.SetDeadline(time.Now().Add(harness.Patience)))
	return reader, harness.Stdout(writer)
}

// overTLS returns the settings of an ephemeral runner that trusts the simulator
// beside the system's CAs, so that it pays for loading those as it would with GitHub.
func overTLS(rig *harness.Rig, credentials harness.Env) harness.Env {
	system, _ := os.ReadFile("/etc/ssl/certs/ca-certificates.crt")
	bundle := rig.File("bundle.pem", string(system)+string(rig.GitHub.CA()))
	return credentials.With(harness.Env{"RUNNER_EPHEMERAL": "true", "SSL_CERT_FILE": bundle})
}

func withPAT() harness.Env { return harness.Env{"GITHUB_PAT": sim.PAT} }

func withApp(github *sim.GitHub) harness.Env {
	app := sim.NewApp()
	github.AddApp(app)
	return harness.Env{
		"GITHUB_APP_ID":              app.ClientID,
		"GITHUB_APP_INSTALLATION_ID": strconv.FormatInt(app.InstallationID, 10),
		"GITHUB_APP_PRIVATE_KEY":     app.PEM(),
	}
}
