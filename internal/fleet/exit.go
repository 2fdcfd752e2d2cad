package fleet

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/tidy"
)

// reason is why a runner's container ended. It is a metric's label, so it is always one of [reasons].
type reason string

// The reasons of runner-init that the fleet acts on.
const (
	jobCompleted   reason = "job_completed"
	stopRequested  reason = "stop_requested"
	idleTimeout    reason = "idle_timeout"
	jobInterrupted reason = "job_interrupted"
)

// The reasons for a container that ended with no word from runner-init.
const (
	killedInJob reason = "killed_in_job"
	outOfMemory reason = "out_of_memory"
	killed      reason = "killed"
	// unknownReason stands for a word that this version does not know.
	unknownReason reason = "unknown"
)

func supervisorReasons() []reason {
	return []reason{
		jobCompleted, stopRequested, idleTimeout, "invalid_config", "preflight_failed", "registration_rejected", "registration_timeout",
		"runner_config_invalid", "registration_lost", "listener_failed", "listener_stalled", "version_deprecated", jobInterrupted,
	}
}

func reasons() []reason {
	return append(supervisorReasons(), killedInJob, outOfMemory, killed, unknownReason)
}

// maxMessage is the longest termination message that runner-init writes.
const maxMessage = 2048

// exit is the end of a runner's container.
type exit struct {
	reason  reason
	message string
	// cause is that of a job that the exit cut short, where the kubelet's words show one.
	cause health.Cause
}

func followedExit(e health.Exit) exit {
	return exit{reason: oneOf(reason(e.Reason), supervisorReasons(), unknownReason), message: tidy.Line(e.Message, maxMessage)}
}

// writtenExit reads runner-init's termination message, if the container left one.
func writtenExit(t *corev1.ContainerStateTerminated) (e exit, found bool) {
	const killedBySignal = 128 // The message of such a container is the end of its log, or a job's work.
	word, _, _ := strings.Cut(t.Message, ": ")
	e = exit{reason: reason(word), message: tidy.Line(t.Message, maxMessage)}
	return e, t.ExitCode < killedBySignal && slices.Contains(supervisorReasons(), e.reason)
}

// kill describes a container that ended with no word from runner-init.
func kill(t *corev1.ContainerStateTerminated, inJob, podIsDeleted bool) exit {
	e := exit{reason: killed, message: fmt.Sprintf("the container ended with exit code %d, and runner-init gave no reason. Read its log, and the node's.", t.ExitCode)}
	switch {
	case t.Reason == "OOMKilled":
		e = exit{outOfMemory, "the kernel killed the container for lack of memory (OOMKilled). Raise its memory limit.", health.CauseOutOfMemory}
	case podIsDeleted:
		e = exit{killed, "the container was killed at the end of its pod's grace period. Delete pods with their own grace period, or set RUNNER_INIT_FLEET_URL.", health.CauseStopped}
	}
	if inJob {
		e.reason = killedInJob
	}
	e.message = string(e.reason) + ": " + e.message
	return e
}

func (e exit) isFailure() bool {
	return e.reason != jobCompleted && e.reason != stopRequested && e.reason != idleTimeout
}

func (e exit) mayLeaveRegistration() bool {
	return e.isFailure() || strings.Contains(e.message, "may still be registered")
}

var resultInMessage = regexp.MustCompile(`with the result (\w+)`)

// jobResult returns what the exit tells of the container's last job.
func (e exit) jobResult() health.Result {
	if e.isFailure() {
		return health.Interrupted
	}
	if match := resultInMessage.FindStringSubmatch(e.message); match != nil {
		for _, result := range health.Results() {
			if strings.EqualFold(result.Word(), match[1]) {
				return result
			}
		}
	}
	return health.Unknown
}

// oneOf returns a word from a pod if it is a known one, and otherwise the fallback.
func oneOf[Word comparable](word Word, known []Word, fallback Word) Word {
	if slices.Contains(known, word) {
		return word
	}
	return fallback
}
