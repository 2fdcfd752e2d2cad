package wire

import "time"

// Paths on the service port that only the stand-in calls.
const (
	AuthenticatePath = "/actions/runner-registration" // Registration in
	RegisterPath     = "/actions/runners/register"    // Registration in, Identity out
	UnregisterPath   = "/actions/runners/remove"      // Registration in
	SessionPath      = "/broker/session"              // Listener in
	MessagePath      = "/broker/message"              // Listener in, Message out
	AcquirePath      = "/run/acquirejob"              // JobID in
)

// Registration is the input of configure or remove.
type Registration struct {
	URL           string
	ID            int64 // remove only
	Name          string
	Group         string
	Labels        []string
	WorkFolder    string
	Ephemeral     bool
	DisableUpdate bool
	Replace       bool
}

// Listener is the state of a listener that opens a session or polls.
type Listener struct {
	ClientID      string
	Version       string
	DisableUpdate bool
	Busy          bool
	Cancelling    bool
	Updating      bool
}

// Refusal is the error body for a request that only the stand-in makes.
type Refusal struct {
	Kind RefusalKind `json:"errorKind"`
}

// RefusalKind tells apart the refusals that the runner has words for.
type RefusalKind string

// The kinds of refusal.
const (
	NameTaken      RefusalKind = "NameTaken"
	GroupNotFound  RefusalKind = "GroupNotFound"
	RunnerNotFound RefusalKind = "RunnerNotFound"
	VersionTooOld  RefusalKind = "RunnerVersionTooOld"
	SessionInvalid RefusalKind = "RunnerSessionInvalid"
)

// Message answers a poll. At most one field is set.
type Message struct {
	Job    *Assignment `json:",omitempty"`
	Cancel bool        `json:",omitempty"`
	Update *Update     `json:",omitempty"`
}

// Update asks listeners to update themselves.
type Update struct {
	Version string
	Takes   time.Duration // from the listener's exit to update.finished; really 3 s
	Outcome UpdateOutcome
}

// UpdateOutcome is how a self-update ends.
type UpdateOutcome int

// The outcomes of a self-update.
const (
	UpdateWorks        UpdateOutcome = iota
	UpdateFails                      // leaves a .failed log and no update.finished
	UpdateKeepsVersion               // writes update.finished, yet the old version starts again
)

// Lines of the real listener that both sides use.
const (
	Connected           = "\n√ Connected to GitHub\n"
	RegistrationDeleted = "Failed to create a session. The runner registration has been deleted from the server, please re-configure. " +
		"Runner registrations are automatically deleted for runners that have not connected to the service recently."
)
