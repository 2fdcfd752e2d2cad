package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/endpoint"
)

func printStatus(client *endpoint.Client, asJSON bool, stdout io.Writer) error {
	_, body, err := ask(client, "/status")
	if err != nil {
		if last, found := client.LastStatus(); found {
			return exited(last)
		}
		return err
	}
	s, err := decodeStatus(client, body)
	if err != nil {
		return err
	}
	if asJSON {
		_, err := stdout.Write(body)
		return err
	}
	describe(stdout, s, time.Now())
	return nil
}

func exited(last health.Status) error {
	return fmt.Errorf("the supervisor has exited with code %d: %s", last.Exit.Code, last.Exit.Message)
}

func decodeStatus(client *endpoint.Client, answer []byte) (s health.Status, err error) {
	if json.Unmarshal(answer, &s) != nil || s.State == "" {
		return health.Status{}, fmt.Errorf("what answers at %s is not runner-init", client.Where)
	}
	return s, nil
}

func describe(w io.Writer, s health.Status, now time.Time) {
	row := func(known bool, label, format string, args ...any) {
		if known {
			say(w, "%-13s %s", label+":", printable(fmt.Sprintf(format, args...)))
		}
	}
	between := func(from, to time.Time) time.Duration { return max(to.Sub(from), 0).Round(time.Second) }
	runner := s.Runner

	row(true, "State", "%s (%s) for %v", s.State, map[bool]string{true: "ready", false: "not ready"}[s.Ready], between(s.Since, now))
	row(runner.Name != "", "Runner", "%s (id %d%s)", runner.Name, runner.ID, map[bool]string{true: ", ephemeral"}[runner.Ephemeral])
	row(runner.URL != "", "URL", "%s", runner.URL)
	row(len(runner.Labels) > 0, "Labels", "%s", strings.Join(runner.Labels, ", "))
	row(runner.Group != "", "Group", "%s", runner.Group)
	row(runner.Version != "", "Version", "%s", runner.Version)
	if s.Job != nil {
		row(true, "Job", "%s, for %v", s.Job.Name, between(s.Job.Started, now))
	}
	row(!s.LastContact.IsZero(), "Last contact", "%v ago", between(s.LastContact, now))
	row(s.LastError != "", "Last error", "%s", s.LastError)
	row(!s.NextRetry.IsZero(), "Next retry", "in %v", between(now, s.NextRetry))
	row(true, "So far", "registration attempts %d, restarts %d, jobs completed %d", s.RegistrationAttempts, s.Restarts, s.JobsCompleted)
	if s.Exit != nil {
		row(true, "Exit", "code %d, %s", s.Exit.Code, s.Exit.Message)
	}
}
