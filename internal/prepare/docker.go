package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/runner-init/runner-init/internal/output"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/tidy"
)

const (
	dockerInterval = 500 * time.Millisecond
	dockerTryLimit = 5 * time.Second
)

func (p Plan) awaitDocker(ctx context.Context) *Error {
	if p.DockerWait == 0 {
		return nil
	}
	p.Log.Info("waiting for Docker", "limit", p.DockerWait.String())
	ctx, cancel := context.WithTimeout(ctx, p.DockerWait)
	defer cancel()
	var cause error
	for {
		err := p.tryDocker(ctx)
		if err == nil {
			return nil
		}
		if cause == nil || ctx.Err() == nil {
			cause = err
		}
		select {
		case <-time.After(dockerInterval):
		case <-ctx.Done():
			return &Error{
				Err:       fmt.Errorf("no Docker answered within %v: %w", p.DockerWait, cause),
				Advice:    "Check the Docker sidecar, DOCKER_HOST and the socket's group",
				Tolerable: !p.DockerRequired,
			}
		}
	}
}

// tryDocker prefers the client that jobs will use, which knows TLS and contexts.
func (p Plan) tryDocker(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, dockerTryLimit)
	defer cancel()
	env := p.Listener.Env
	client, ok := env.LookPath("docker")
	if !ok {
		return pingDocker(ctx, cmp.Or(env.Get("DOCKER_HOST"), "unix:///var/run/docker.sock"))
	}
	complaint := ""
	exit, err := proc.Run(ctx, proc.Command{
		Path: client, Args: []string{"ps"}, Env: env, User: p.Listener.Home.Owner,
		Stderr: &output.Lines{Each: func(line []byte) { complaint = cmp.Or(complaint, string(line)) }},
	})
	if err == nil && !exit.Success() {
		return errors.New(cmp.Or(tidy.Line(complaint, 300), "docker ps "+exit.String()))
	}
	return err
}

func pingDocker(ctx context.Context, host string) error {
	network, address, _ := strings.Cut(host, "://")
	transport := &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://docker/_ping", nil)
	if err != nil {
		return err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", host, response.Status)
	}
	return nil
}
