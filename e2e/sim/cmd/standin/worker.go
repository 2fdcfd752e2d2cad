//go:build linux

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

// windDown is the least that the real worker takes from its last step to its report, and from there to its exit.
const windDown = 50 * time.Millisecond

var errShutdown = errors.New("the runner is stopping")

// worker is the state of Runner.Worker.
type worker struct {
	*process
	job       wire.JobMessage
	workspace string
	cancelled context.Context // with the cause errShutdown if the runner stops
	outcome   result          // empty while all is well
	report    wire.Report
	ranShell  bool
}

// work runs and reports one job, and returns the exit code.
func (p *process) work() int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	var started, terminated atomic.Bool
	go func() {
		for sig := range p.signals {
			if sig != syscall.SIGTERM {
				continue // the listener deals with an interrupt
			}
			if !started.Load() {
				os.Exit(exitSIGTERM)
			}
			terminated.Store(true)
			cancel(errShutdown)
			time.AfterFunc(unloadTimeout, func() { os.Exit(exitSIGTERM) })
		}
	}()
	p.perform(p.Behaviour.Before)
	p.openDiag("Worker")
	p.log(info, "Worker", "Version: "+p.version)
	p.log(verbose, "Worker", "Entering Initialize")
	p.log(info, "Worker", "Waiting to receive the job message from the channel.")
	channel := json.NewDecoder(os.Stdin)
	var order workOrder
	if err := channel.Decode(&order); err != nil {
		p.log(failure, "Worker", err.Error())
		return 1
	}
	started.Store(true)
	w := &worker{process: p, job: order.Job, workspace: order.Workspace, cancelled: ctx}
	w.logJob()
	go w.awaitCancellation(channel, cancel)

	w.runSteps()
	reported := w.finish()
	switch {
	case terminated.Load():
		return exitSIGTERM
	case !reported:
		return 1
	default:
		return workerExitCodes[cmp.Or(w.outcome, succeeded)]
	}
}

func (w *worker) logJob() {
	logged := w.job
	logged.Script, logged.Resources.Endpoints[0].Authorization.Parameters.AccessToken = nil, "***"
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(logged); err != nil {
		abandon(err)
	}
	w.log(info, "Worker", "Message received.")
	w.log(info, "Worker", "Job message:\n "+strings.TrimSpace(text.String()))
	w.log(info, "JobRunner", "Job ID "+w.job.JobID)
	w.log(info, "Worker", "Listening for cancel message from the channel.")
}

// awaitCancellation does nothing if the listener dies: the job goes on.
func (w *worker) awaitCancellation(channel *json.Decoder, cancel context.CancelCauseFunc) {
	var order workOrder
	if channel.Decode(&order) != nil {
		return
	}
	w.log(info, "Worker", "Cancellation/Shutdown message received.")
	if order.Shutdown {
		cancel(errShutdown)
	}
	cancel(nil)
}

func (w *worker) shuttingDown() bool { return errors.Is(context.Cause(w.cancelled), errShutdown) }

func (w *worker) runSteps() {
	w.log(info, "JobRunner", "Initialize job. Getting all job steps.")
	setUp := wire.StepResult{Name: "Set up job", Conclusion: wire.ConcludedSucceeded}
	if err := os.MkdirAll(w.workspace, 0o755); err != nil {
		_, message := fileException(err)
		w.log(failure, "JobRunner", "Job initialize failed.")
		w.outcome, setUp.Conclusion, setUp.Annotations = failed, wire.ConcludedFailed, []wire.Annotation{{Level: "failure", Message: message}}
		w.report.Steps = append(w.report.Steps, setUp)
		return
	}
	w.report.Steps = append(w.report.Steps, setUp)

	steps := w.steps()
	w.log(info, "JobRunner", fmt.Sprintf("Total job steps: %d.", len(steps)))
	w.log(info, "JobRunner", "Run all job steps.")
	for _, next := range steps {
		w.advance(next)
	}
	w.log(info, "JobRunner", "Finalize job.")
	if w.ranShell {
		w.killOrphans()
	}
	time.Sleep(windDown)
	w.report.Steps = append(w.report.Steps, wire.StepResult{Name: "Complete job", Conclusion: wire.ConcludedSucceeded})
	w.log(info, "JobRunner", "Job result after all job steps finish: "+string(cmp.Or(w.outcome, succeeded)))
}

// advance runs a step or skips it, and keeps the job's result.
func (w *worker) advance(s step) {
	note := func(message string) { w.log(info, "StepsRunner", message) }
	note("Processing step: DisplayName='" + s.name + "'")
	w.noticeCancellation()
	if w.shuttingDown() || w.outcome != "" && !s.always {
		note("Skipping step due to condition evaluation.")
		w.report.Steps = append(w.report.Steps, wire.StepResult{Name: s.name, Conclusion: wire.ConcludedSkipped})
		return
	}
	note("Starting the step.")
	outcome, annotations := w.runStep(s)
	w.report.Steps = append(w.report.Steps, wire.StepResult{Name: s.name, Conclusion: conclusionOf(outcome), Annotations: annotations})
	note("Step result: " + string(outcome))
	w.noticeCancellation()
	if outcome == failed {
		note("Update job result with current step result 'Failed'.")
		w.outcome = cmp.Or(w.outcome, failed)
	} else {
		note("No need for updating job result with current step result '" + string(cmp.Or(outcome, succeeded)) + "'.")
	}
	note("Current state: job state = '" + string(w.outcome) + "'")
}

// noticeCancellation fails a job whose runner stops, and cancels one that GitHub has cancelled.
func (w *worker) noticeCancellation() {
	switch {
	case w.shuttingDown():
		w.outcome = failed
	case w.cancelled.Err() != nil:
		w.outcome = canceled
	}
}

func conclusionOf(outcome result) wire.Conclusion {
	return wire.Conclusion(strings.ToLower(string(cmp.Or(outcome, succeeded))))
}

// finish tells GitHub the job's result, and reports whether it could.
func (w *worker) finish() bool {
	w.log(info, "JobRunner", "Completing the job execution context.")
	w.report.JobID, w.report.Conclusion = w.job.JobID, conclusionOf(w.outcome)
	if w.shuttingDown() {
		w.report.Annotations = []wire.Annotation{{Level: "failure", Message: wire.ShutdownNotice}}
	}
	w.log(info, "JobRunner", "Raising job completed against run service")
	for range triesPerRound {
		got := w.callRunService(context.Background(), "completejob", asJob(w.job, w.report))
		if got.ok() {
			if w.cancelled.Err() == nil {
				w.log(info, "Worker", "Job completed.")
			}
			time.Sleep(windDown)
			return true
		}
		w.log(failure, "JobRunner", fmt.Sprintf("Catch exception while attempting to complete job %s, job request %d.", w.job.JobID, w.job.RequestID))
		if got.jobRefusal() != 0 {
			break
		}
		time.Sleep(w.Timing.RetryDelay)
	}
	return false
}
