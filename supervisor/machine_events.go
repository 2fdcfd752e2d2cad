package supervisor

import (
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/metrics"
	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/registration"
)

// event is something that happened, for the machine to act on.
type event interface{ isEvent() }

type (
	started  struct{}
	prepared struct{ failure *Error }
	// attempted is one try at registering, and registered the end of them all.
	attempted struct {
		// failure is empty for a success.
		failure string
		retryAt time.Time
	}
	registered struct {
		runner  registration.Runner
		failure *Error
	}
	launchFailed struct{ failure *Error }
	// heard comes from the running listener.
	heard           runner.Event
	updateInstalled struct{}
	// withdrawn is the result of removing the registration of a running listener.
	withdrawn struct {
		busy    bool
		failure string
	}
	stopAsked struct{}
	aborted   struct{}
	finished  struct{ removalFailure string }
	// tick says that the machine's next deadline has come.
	tick struct{}
)

func (started) isEvent()         {}
func (prepared) isEvent()        {}
func (attempted) isEvent()       {}
func (registered) isEvent()      {}
func (launchFailed) isEvent()    {}
func (heard) isEvent()           {}
func (updateInstalled) isEvent() {}
func (withdrawn) isEvent()       {}
func (stopAsked) isEvent()       {}
func (aborted) isEvent()         {}
func (finished) isEvent()        {}
func (tick) isEvent()            {}

// action is something that the machine wants done.
type action interface{ perform(*loop) }

// These run beside the loop, one at a time, and each ends in an event.
type (
	prepareHome struct{}
	// recycle prepares for another job after an ephemeral runner's one.
	recycle     struct{ keepRegistration bool }
	register    struct{}
	awaitUpdate struct{}
	withdraw    struct{ limit time.Duration }
	finish      struct {
		outcome *Error
		// keepRegistration spares the current runner, and skipRemoval all of them.
		keepRegistration, skipRemoval bool
		// spent means that an ephemeral runner has had its job, so GitHub may have removed it.
		spent bool
	}
)

// These act on the listener at once.
type (
	// launch verifies that the files are this runner's, and starts the listener.
	launch struct {
		runnerID int64
		once     bool
	}
	dismissListener struct{}
	cancelJob       struct{}
	killListener    struct{}
)

// These only report.
type (
	say struct {
		level hclog.Level
		text  string
	}
	reportRestart  struct{ cause metrics.Cause }
	reportJobStart struct{ name string }
	reportJobEnd   struct {
		name     string
		result   runner.Result
		duration time.Duration
	}
)
