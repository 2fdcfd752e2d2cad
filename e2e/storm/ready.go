//go:build linux

package main

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/runner-init/runner-init/e2e/sim"
)

const (
	probePeriod = time.Second
	// unreadyAfter is the share of the offline timeout after which a deaf listener is not ready.
	unreadyAfter = 0.6
)

// probe asks /readyz as a kubelet does, and notes when it sent each probe that passed.
func probe(alive context.Context, l *life) {
	client := http.Client{Timeout: probePeriod, Transport: &http.Transport{}}
	defer client.CloseIdleConnections()
	for sleep(alive, probePeriod) {
		asked := time.Now()
		answer, err := client.Get("http://" + l.healthAddr + "/readyz")
		if err != nil {
			continue
		}
		if answer.StatusCode == http.StatusOK {
			l.ready = append(l.ready, asked)
		}
		_ = answer.Body.Close()
	}
}

// checkReadiness holds that a ready runner has a listener which is in a job or has lately reached GitHub, and is not stopping.
func checkReadiness(v *verdict, l *life) {
	patience := time.Duration(unreadyAfter*float64(l.plan.offline)) + pollHold + l.slack()
	for _, at := range l.ready {
		within := func(from, to time.Time, after time.Duration) bool {
			return from.Before(at.Add(probePeriod)) && (to.IsZero() || at.Before(to.Add(after)))
		}
		alive := slices.ContainsFunc(l.processesOf(sim.Run), func(p sim.Process) bool { return within(p.Started, p.Ended, l.slack()) })
		heard := slices.ContainsFunc(l.heard, func(poll time.Time) bool { return within(poll, poll, patience) })
		inJob := slices.ContainsFunc(l.jobs, func(job sim.JobRecord) bool { return within(job.Started, job.Ended, patience) })
		stopping := l.wasStopped() && at.After(l.stopped.Add(l.slack()))
		v.expect(alive && (heard || inJob) && !stopping, l, "ready at %s, though it could take no job", at.Format(clock))
	}
}

// checkSecrets holds that no listener, worker or log has the credentials.
func checkSecrets(v *verdict, l *life) {
	leaked := strings.Contains(l.output+l.message, l.secret)
	for _, p := range slices.Concat(l.processesOf(sim.Run), l.processesOf(sim.Worker)) {
		for _, value := range p.Env {
			leaked = leaked || strings.Contains(value, l.secret)
		}
	}
	v.expect(!leaked, l, "its credentials are in its log, or in a job's environment")
}
