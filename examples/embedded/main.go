// Command embedded runs a runner inside a program that has its own signals, log
// and HTTP server. It reads runner-init's settings, and serves the runner's
// endpoints under /runner/.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/supervisor"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "address of the HTTP server")
	flag.Parse()

	if err := run(*address); err != nil {
		slog.Error(err.Error())
		if failure, ok := errors.AsType[*supervisor.Error](err); ok {
			os.Exit(failure.ExitCode())
		}
		os.Exit(1)
	}
}

func run(address string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	config, err := supervisor.ConfigFromEnv(os.Environ())
	if err != nil {
		return err
	}
	config.Stdout, config.Stderr = os.Stdout, os.Stderr
	config.OnEvent = func(event supervisor.Event) {
		if event.Kind == supervisor.JobEnded {
			slog.Info("job ended", "name", event.Job, "result", event.Result)
		}
	}
	runner, err := supervisor.New(config)
	if err != nil {
		return err
	}

	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/runner/", http.StripPrefix("/runner", runner.Handler()))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	defer func() { _ = server.Close() }()
	slog.Info("serving", "url", "http://"+listener.Addr().String()+"/runner")

	return runner.Run(ctx)
}
