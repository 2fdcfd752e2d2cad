package runner

import "github.com/runner-init/runner-init/internal/proc"

// Kind is what a running listener was seen to do.
type Kind int

// The kinds of [Event].
const (
	// Versioned has the runner's version as its text.
	Versioned Kind = iota + 1
	// Listening means that a session exists.
	Listening
	// Logged means that the listener wrote to its log, so it is not frozen.
	Logged
	// Polled means that it logged a poll, answered or not, in words that we know.
	Polled
	// Answered means that GitHub answered a poll. This is the heartbeat.
	Answered
	// JobStarted has the job's name as its text, if that is known.
	JobStarted
	// JobNamed has the name of a job that was seen before it was announced.
	JobNamed
	// JobEnded has a result.
	JobEnded
	// JobLost means that the listener was assigned a job that never arrived.
	JobLost
	// JobAbandoned follows a JobStarted for which no worker ever appeared.
	JobAbandoned
	// Updating means that a self-update has begun.
	Updating
	// UpdateEnded follows it. The listener then exits or, if the update failed, goes on.
	UpdateEnded
	// Troubled is an error that decides nothing by itself.
	Troubled
	// Conflicted means that another session holds the registration.
	Conflicted
	// Deleted means that the listener takes its registration to be gone.
	Deleted
	// Deprecated means that GitHub refuses the runner's version.
	Deprecated
	// Exited is the last event, and has the last error line as its text. A job
	// that has not ended by then was lost with the listener.
	Exited
)

// Event is one thing that a running listener did.
type Event struct {
	Kind   Kind
	Text   string
	Result Result
	Exit   proc.Exit
	// TooLate marks a job that started after the listener was told to stop, and so is being cancelled.
	TooLate bool
	// OutOfMemory marks an end before which the kernel killed a process for memory.
	OutOfMemory bool
}

// Result is how a job ended, in the listener's words.
type Result string

// The results that runner-init acts on.
const (
	ResultCanceled  Result = "Canceled"
	ResultAbandoned Result = "Abandoned"
	ResultUnknown   Result = "Unknown"
)

// MayBeCutShort reports whether the job can have been stopped from outside, rather than having come to an end of its own.
func (r Result) MayBeCutShort() bool {
	return r == ResultCanceled || r == ResultAbandoned || r == ResultUnknown
}

// Results lists every result that an [Event] can have.
func Results() []Result {
	return []Result{"Succeeded", "SucceededWithIssues", "Failed", "Skipped", ResultCanceled, ResultAbandoned, ResultUnknown}
}

// The listener's exit codes. Any other is a crash, or an error that may pass.
const (
	ExitDone       = 0
	ExitFatal      = 1
	ExitConflict   = 5
	ExitDeprecated = 7

	exitUpdate          = 3
	exitEphemeralUpdate = 4
	// On request the listener adds its one job's result to exitJobResult.
	exitJobResult, exitLastJobResult = 100, 105
	exitTerminated                   = 143
)

// ExitedInOrder reports whether nothing made the listener fail. Terminated says whether we sent it SIGTERM.
func ExitedInOrder(exit proc.Exit, terminated bool) bool {
	if terminated && (exit.Code == exitTerminated || exit.Signal != 0) {
		return true
	}
	return exit.Success() || ExitedToUpdate(exit) || exit.Code >= exitJobResult && exit.Code <= exitLastJobResult
}

// ExitedToUpdate reports whether the listener left an update script to finish.
func ExitedToUpdate(exit proc.Exit) bool {
	return exit.Code == exitUpdate || exit.Code == exitEphemeralUpdate
}
