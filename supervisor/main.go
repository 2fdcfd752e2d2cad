package supervisor

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/cli"
	"github.com/runner-init/runner-init/internal/endpoint"
	"github.com/runner-init/runner-init/internal/output"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/settings"
)

// Main is the whole runner-init program, with every subcommand, and never
// returns. It owns the process: it handles signals, reaps orphans, wipes secrets
// from /proc, tunes the runtime for a small footprint, serves the endpoints and
// writes the termination log. Commands that the program starts with os/exec keep
// their exit statuses.
//
// For "run" and "check", customize is called with the config from the
// environment before that is validated. Its error ends the program as
// [InvalidConfig]. It may be nil.
func Main(customize func(*Config) error) {
	invocation, err := cli.Parse(os.Args[1:])
	if err != nil {
		os.Exit(cli.Misused(os.Stderr, err))
	}
	if invocation.Command != cli.Run && invocation.Command != cli.Check {
		values := settings.Peek(os.Environ())
		// An exec probe has the container's secrets too. This fails where the kernel has hidden them already.
		_ = proc.Conceal(values.Hidden, nil)
		os.Exit(invocation.Execute(values, exitCodes(), os.Stdout, os.Stderr))
	}
	proc.RunAsInit(func(init *proc.Init) int {
		if invocation.Command == cli.Check {
			return newProgram(invocation, init).check(customize)
		}
		stops := catchSignals()
		return newProgram(invocation, init).run(customize, stops)
	})
}

// program is what [Main] keeps around a supervisor.
type program struct {
	invocation cli.Invocation
	values     settings.Values
	host       host
	logQueue   *output.Queue
	log        hclog.Logger
}

func newProgram(invocation cli.Invocation, init *proc.Init) *program {
	environ := proc.Environ(os.Environ())
	if invocation.JITConfig != "" {
		environ = environ.Without(string(settings.JITConfig)+"_FILE").With(string(settings.JITConfig), invocation.JITConfig)
	}
	p := &program{invocation: invocation, values: settings.Load(environ), host: host{init: init, dropped: new(atomic.Uint64)}}
	p.logQueue = output.NewQueue(os.Stderr, p.host.dropped)
	p.log = hclog.New(&hclog.LoggerOptions{
		Name:       "runner-init",
		Level:      p.values.LogLevel,
		JSONFormat: p.values.LogJSON,
		Output:     p.logQueue.Impatient(),
	})
	return p
}

// assemble builds the supervisor, and leaves no secret where a job could look.
func (p *program) assemble(customize func(*Config) error) (*Supervisor, *Error) {
	config := configOf(p.values)
	config.Ephemeral = config.Ephemeral || p.invocation.Once
	config.Logger, config.Stdout, config.Stderr = p.log, os.Stdout, os.Stderr
	if customize != nil {
		if err := customize(&config); err != nil {
			failure := because(InvalidConfig, "Correct the settings of this image", "%w", err)
			if len(p.values.Faults) > 0 {
				failure.Err = fmt.Errorf("%w. %w", err, invalidConfig(p.values.Faults).Err)
			}
			return nil, failure
		}
	}
	config.OnEvent = releasingMemory(config.OnEvent)
	s, faults := build(config, p.host)
	if faults = withFollowing(p.values.Faults, faults); len(faults) > 0 {
		return nil, invalidConfig(faults)
	}
	p.log = s.config.Logger

	// A check can have jobs beside it, and stays sealed if it began so.
	isRun := p.invocation.Command == cli.Run
	if isRun {
		proc.Unseal()
	}
	if err := proc.Conceal(append(s.config.hidden(), p.values.Hidden...), p.invocation.SecretArguments); err != nil && isRun {
		p.log.Warn("cannot wipe the secrets from /proc/self, where a job may read them", "error", err)
	}
	for _, variable := range p.values.Hidden {
		_ = os.Unsetenv(variable) // It fails only for a malformed name.
	}
	return s, nil
}

func (p *program) check(customize func(*Config) error) int {
	s, failure := p.assemble(customize)
	if failure != nil {
		cli.PrintCheck(os.Stdout, cli.Failed, "settings", failure.Err.Error()+".")
	} else {
		failure = s.check(context.Background(), os.Stdout)
	}
	p.logQueue.Flush(context.Background())
	if failure != nil {
		fmt.Printf("A run would exit with code %d, %s.\n", failure.ExitCode(), failure.Reason)
		return failure.ExitCode()
	}
	fmt.Println("Nothing stands in the way of a run.")
	return 0
}

func (p *program) run(customize func(*Config) error, stops <-chan os.Signal) int {
	// A supervisor does next to nothing, in every pod, for days. So memory counts for more than speed.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(25)

	server := endpoint.NewServer(p.values.Registration.Home)
	s, outcome := p.assemble(customize)
	if outcome == nil {
		outcome = p.listen(server, s)
	}
	goneBy := time.Now().Add(lingerLimit)
	if outcome == nil {
		ctx, stop := context.WithCancel(context.Background())
		defer stop()
		go func() {
			<-stops
			stop()
			<-stops
			s.Abort()
		}()
		outcome, goneBy = s.run(ctx)
	}

	ctx, cancel := context.WithDeadline(context.Background(), goneBy)
	defer cancel()
	p.announce(outcome)
	server.Close(ctx, lastStatus(s, outcome))
	p.host.init.KillDescendants(ctx)
	p.logQueue.Flush(ctx)
	return outcome.ExitCode()
}

// catchSignals returns the signals that ask for a stop. The others are caught
// and not ignored, because children would inherit that.
func catchSignals() <-chan os.Signal {
	stops := make(chan os.Signal, 2)
	signal.Notify(stops, syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE, syscall.SIGUSR1, syscall.SIGUSR2)
	return stops
}

func (p *program) listen(server *endpoint.Server, s *Supervisor) *Error {
	server.Handle(s.Handler())
	if err := server.ListenPrivately(); err != nil {
		p.log.Warn("cannot make the private socket, so probe, status and wait need "+string(settings.HealthAddr), "error", err)
	}
	if p.values.HealthAddr == "" {
		return nil
	}
	switch address, err := server.Listen(p.values.HealthAddr); {
	case err == nil:
		p.log.Info("serving health endpoints", "addr", address)
	case p.values.Sources[settings.HealthAddr] != "":
		return because(PreflightFailed, "Set "+string(settings.HealthAddr)+" to a free address, or to off", "cannot serve the health endpoints: %w", err)
	default:
		p.log.Warn("the default health port is not to be had, so only exec probes work; set "+string(settings.HealthAddr), "error", err)
	}
	return nil
}

// announce writes the file first, because the log may have no reader.
func (p *program) announce(outcome *Error) {
	if path := p.values.TerminationLog; path != "" {
		if err := writeTerminationLog(path, outcome.Error()); err != nil {
			p.log.Warn("cannot write the termination log", "error", err)
		}
	}
	if dropped := p.host.dropped.Load(); dropped > 0 {
		p.log.Warn("output was dropped, because nobody read it", "bytes", dropped)
	}
	level, fields := max(hclog.Info, p.log.GetLevel()), []string(nil)
	if outcome.isFailure() {
		level = hclog.Error
		if p.values.LogJSON {
			fields = []string{"status", "terminated"} // A provisioner that waits for "ready" gives up on this.
		}
	}
	p.log.Log(level, outcome.Error(), present(fields...)...)
}

// writeTerminationLog writes in place, since Kubernetes mounts the file itself.
func writeTerminationLog(path, message string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = file.WriteString(message)
	return err
}

func lastStatus(s *Supervisor, outcome *Error) health.Status {
	if s != nil && s.Status().Exit != nil {
		return s.Status()
	}
	return health.Status{State: health.Stopped, Since: time.Now(), Exit: outcome.exit()}
}

// releasingMemory hands the garbage of a start back to the system, once a
// runner has been ready for a moment and nobody is waiting on us.
func releasingMemory(next func(Event)) func(Event) {
	const lull = time.Second
	timer := time.AfterFunc(lull, debug.FreeOSMemory)
	timer.Stop()
	return func(e Event) {
		if e.Kind == StateChanged && e.Status.Ready {
			timer.Reset(lull)
		}
		if next != nil {
			next(e)
		}
	}
}
