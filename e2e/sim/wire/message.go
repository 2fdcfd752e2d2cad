package wire

import "time"

// Message answers a poll.
type Message struct {
	ID   int         `json:"messageId"`
	Type MessageType `json:"messageType"`
	Body string      `json:"body"` // JSON, of the type that goes with Type
}

// MessageType says what a message's body is.
type MessageType string

// The types of message.
const (
	JobRequestMessage MessageType = "RunnerJobRequest"    // JobRequest
	CancelMessage     MessageType = "JobCancellation"     // Cancellation
	UpdateMessage     MessageType = "RunnerRefresh"       // UpdateRequest
	RefreshMessage    MessageType = "RunnerRefreshConfig" // ConfigRefresh
	MigrationMessage  MessageType = "BrokerMigration"     // Migration
)

// JobRequest hands a job over. The listener must then acquire it.
type JobRequest struct {
	ID          string `json:"runner_request_id"`
	RunService  string `json:"run_service_url"`
	Acknowledge bool   `json:"should_acknowledge"`
}

// JobReference names a job in a request. Each endpoint reads its own field.
type JobReference struct {
	RequestID string `json:"runnerRequestId,omitempty"` // acknowledge
	MessageID string `json:"jobMessageId,omitempty"`    // acquirejob
	JobID     string `json:"jobId,omitempty"`           // renewjob
}

// Lock answers the renewal of a job.
type Lock struct {
	Until time.Time `json:"lockedUntil"`
}

// Cancellation tells the listener to cancel a job.
type Cancellation struct {
	JobID   string `json:"jobId"`
	Timeout string `json:"timeout"` // in the form of [time.TimeOnly]
}

// ConfigRefresh tells the listener to fetch a new .runner, and to open a new session with it.
type ConfigRefresh struct {
	RunnerID    string `json:"runnerQualifiedId"`
	ConfigType  string `json:"configType"`
	ServiceType string `json:"serviceType"`
	URL         string `json:"configRefreshURL"`
}

// RefreshedConfig holds the new .runner. The legacy client takes any string for a list, and so wants this form.
type RefreshedConfig struct {
	Count int    `json:"count"`
	File  []byte `json:"value"`
}

// Migration sends one poll of a legacy session on to the broker.
type Migration struct {
	BrokerURL string `json:"brokerBaseUrl"`
}

// UpdateRequest tells the listener to update itself.
type UpdateRequest struct {
	Version  string `json:"target_version"`
	OS       string `json:"os"`
	URL      string `json:"download_url"`
	Checksum string `json:"sha256_checksum"`
	Script   Update `json:"script"` // for the stand-in
}

// Update asks listeners to update themselves.
type Update struct {
	Version string
	Archive []byte `json:"-"` // a .tar.gz with bin and externals, which only a real listener needs

	// These two steer the stand-in.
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
