package cli

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/runner-init/runner-init/internal/endpoint"
	"github.com/runner-init/runner-init/internal/tidy"
)

const (
	// askLimit is ample for an answer from memory, and within Docker's and most probes' own limits.
	askLimit = 3 * time.Second
	// maxAnswer bounds the answer of something that is not a supervisor.
	maxAnswer = 1 << 20
)

func ask(client *endpoint.Client, route string) (status int, body []byte, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), askLimit)
	defer cancel()
	response, err := client.Get(ctx, route)
	if err != nil {
		return 0, nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	return response.StatusCode, body, err
}

// runProbe prints one line in every case, since that is what the kubelet and Docker show.
func runProbe(client *endpoint.Client, quality string, stdout io.Writer) int {
	status, body, err := ask(client, "/"+quality+"z")
	line := tidy.Line(string(body), 2200)
	switch {
	case err != nil:
		say(stdout, "not %s: %v", quality, err)
	case status != http.StatusOK:
		say(stdout, "not %s: %s", quality, line)
	default:
		say(stdout, "%s: %s", quality, line)
		return 0
	}
	return 1
}
