package fleet

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/runner-init/runner-init/health"
)

// maxAge is how long after its end a container is still reported. Its Event would have lived that long.
const maxAge = time.Hour

// moment is a time in Unix milliseconds, by the clock of a pod's node. Zero is none.
type moment int64

func momentOf(t time.Time) moment { return moment(max(t.UnixMilli(), 0)) }

// endOfSecond returns the latest moment that a time from the kubelet can mean, as it has no fraction.
func endOfSecond(t time.Time) moment { return momentOf(t) + 999 }

// progress says how much of a pod's life has been counted.
type progress struct {
	// Ready means that the runner has been ready.
	Ready bool `json:"ready,omitempty"`
	// Open is the start of the job that has yet to be counted, and Job that of the last one that was.
	Open moment `json:"open,omitempty"`
	Job  moment `json:"job,omitempty"`
	// Exit is when the status told of an exit that the kubelet has yet to confirm.
	Exit moment `json:"exit,omitempty"`
	// Ended is the end of the last container that the kubelet told of.
	Ended moment `json:"ended,omitempty"`
	// Unclean means that a container has ended in a way that may have left its registration.
	Unclean bool `json:"unclean,omitempty"`
}

// reporter is told once of each thing that a [history] learns.
type reporter interface {
	becameReady(after time.Duration)
	jobEnded(health.Job)
	// exited gets the URL of the container's last job, if that is known.
	exited(e exit, at moment, url string)
}

// history joins two accounts of a pod, its own status and the kubelet's. Either
// may come first, come twice or never come. It does no I/O and reads no clock.
type history struct {
	progress
	report reporter

	// isRunner means that the pod has shown that it has runner-init.
	isRunner bool
	// job is the open job, or else the container's last one.
	job health.Job
	// busy means that the open job runs, as far as is known.
	busy bool
	// sawJob means that the present connection has shown the open job.
	sawJob bool
	// didItsJob means that the last exit was job_completed, after which GitHub removes the runner itself.
	didItsJob bool
}

// historyOf takes a pod up where its record ends.
func historyOf(p *pod, report reporter) *history {
	r, found := recordOf(p)
	h := &history{progress: r.progress, report: report, isRunner: found || p.isBrokered, busy: r.Open != 0 && len(r.Marks) > len(idleMarks())}
	if h.Open != 0 {
		h.job.Started, h.job.URL = time.UnixMilli(int64(h.Open)), p.Annotations[jobURL]
	}
	return h
}

// marks returns those that the pod should have.
func (h *history) marks() marks {
	switch {
	case h.busy:
		return busyMarks(webAddress(h.job.URL))
	case h.Ready:
		return idleMarks()
	default:
		return nil
	}
}

func (h *history) onStatus(p *pod, s health.Status) {
	h.isRunner = true
	if !h.Ready && (s.State.Ready() || s.Job != nil) {
		h.Ready = true
		// Only then is this the first time, and not just the first that the fleet sees.
		if s.JobsCompleted == 0 && s.Restarts == 0 && p.runner.RestartCount == 0 {
			h.report.becameReady(s.Since.Sub(p.CreationTimestamp.Time))
		}
	}
	if s.LastJob != nil {
		h.settle(*s.LastJob)
	}
	h.busy = s.Job != nil && s.Exit == nil && momentOf(s.Job.Started) > h.Job
	switch {
	case h.busy:
		if h.Open != momentOf(s.Job.Started) {
			h.settleOpen(health.Unknown, "", time.Time{})
		}
		h.Open, h.job, h.sawJob = momentOf(s.Job.Started), *s.Job, true
	case s.State == health.Idle && (h.sawJob || s.JobsCompleted > 0):
		// The first release has no last job. Without these signs the status may be
		// a new container's, and the kubelet will tell what became of the job.
		h.settleOpen(health.Unknown, "", s.Since)
	case s.Exit != nil && momentOf(s.Since) > max(h.Exit, h.Ended):
		h.Exit = momentOf(s.Since)
		var started time.Time
		if running := p.runner.State.Running; running != nil {
			started = running.StartedAt.Time
		}
		h.end(followedExit(*s.Exit), started, s.Since, h.Exit)
	}
}

func (h *history) onDisconnect() { h.sawJob = false }

// onSilence is for a pod that has not answered for long. Its job stays open, for its end to be counted.
func (h *history) onSilence() { h.busy = false }

func (h *history) onPod(p *pod, now time.Time) {
	for _, t := range []*corev1.ContainerStateTerminated{p.runner.LastTerminationState.Terminated, p.runner.State.Terminated} {
		if t != nil && endOfSecond(t.FinishedAt.Time) > h.Ended && now.Sub(t.FinishedAt.Time) < maxAge {
			h.onTermination(p, t)
		}
	}
	if p.finished {
		h.onGone(now)
	}
}

func (h *history) onTermination(p *pod, t *corev1.ContainerStateTerminated) {
	e, isWritten := writtenExit(t)
	if h.isRunner = h.isRunner || isWritten; !h.isRunner {
		return
	}
	h.Ended = endOfSecond(t.FinishedAt.Time)
	// A status tells of an exit before the runner's removal, so only this says how that went.
	h.Unclean = h.Unclean || !isWritten || e.mayLeaveRegistration()
	if h.Exit != 0 && h.Exit <= h.Ended {
		wasFollowed := h.Exit >= momentOf(t.StartedAt.Time)
		if h.Exit = 0; wasFollowed {
			return
		}
	}
	if !isWritten {
		e = kill(t, h.Open != 0 && h.Open <= h.Ended, p.DeletionTimestamp != nil)
	}
	h.end(e, t.StartedAt.Time, t.FinishedAt.Time, h.Ended)
}

// onGone is for a pod that will never run again. A lost node tells of no container's end.
func (h *history) onGone(now time.Time) {
	if h.Open != 0 {
		e := exit{killedInJob, "killed_in_job: the pod went away in a job, with no word from its container. Check its node, and what deleted it.", health.CauseStopped}
		h.end(e, time.Time{}, now, h.Open)
	}
}

// end counts the exit of a container that ran until last, and the job that goes with it.
func (h *history) end(e exit, started, ended time.Time, last moment) {
	switch {
	case h.Open != 0 && h.Open <= last:
		h.settleOpen(e.jobResult(), e.cause, ended)
	case (e.reason == jobCompleted || e.reason == jobInterrupted) && h.Job <= momentOf(started):
		// The job was never seen, so only the exit tells of it.
		h.Job = last
		h.report.jobEnded(health.Job{Result: e.jobResult()})
	}
	h.Unclean, h.didItsJob = h.Unclean || e.mayLeaveRegistration(), e.reason == jobCompleted
	url := ""
	if h.Open == 0 && (e.reason == jobInterrupted || e.reason == killedInJob) {
		url = webAddress(h.job.URL)
	}
	h.report.exited(e, last, url)
}

// settleOpen ends the open job, if there is one, where the pod itself has not told how.
func (h *history) settleOpen(result health.Result, cause health.Cause, ended time.Time) {
	if h.Open != 0 {
		job := h.job
		job.Result, job.Cause, job.Ended = result, cause, ended
		h.settle(job)
	}
}

func (h *history) settle(job health.Job) {
	started := momentOf(job.Started)
	if started <= h.Job {
		return
	}
	if h.Open < started {
		h.settleOpen(health.Unknown, "", time.Time{})
	}
	if h.Open == started {
		h.Open, h.busy, h.sawJob = 0, false, false
	}
	if h.Job = started; h.Open == 0 {
		h.job = job
	}
	h.report.jobEnded(job)
}

// mayLeaveGhost reports whether a pod that has gone may have left a registration that is the fleet's to remove.
func (h *history) mayLeaveGhost(p *pod) bool {
	endIsKnown := h.Exit != 0 && h.didItsJob || p.runner.State.Running == nil && (h.Ended != 0 || p.finished && !h.Ready)
	// A call of the broker that got no answer may have made a runner after all.
	isInDoubt := p.isBrokered && !h.didItsJob
	return h.isRunner && !p.keepsRegistration && (h.Unclean || !endIsKnown || isInDoubt)
}
