package wire

import (
	"net/url"
	"strings"
)

// Where the runner's services are, below the simulator's URL.
const (
	AuthenticatePath = "/actions/runner-registration" // a Registration in, a Tenant out
	RegisterPath     = "/actions/runners/register"    // a Registration in, Registered out
	TokenPath        = "/oauth/token"
	BrokerPath       = "/broker/"
	RunPath          = "/run/"
	PipelinesPath    = "/pipelines/"
	TasksPath        = PipelinesPath + "_apis/distributedtask/" // the legacy flow
	DownloadPath     = "/download/runner.tar.gz"
)

// ScopeOfURL returns the API path of a repository, organization or enterprise.
// Like configure, it tolerates no clutter in the URL's path.
func ScopeOfURL(address string) string {
	target, err := url.Parse(address)
	if err != nil {
		return ""
	}
	path := strings.Trim(target.Path, "/")
	switch {
	case strings.HasPrefix(path, "enterprises/"):
		return path
	case strings.Contains(path, "/"):
		return "repos/" + path
	default:
		return "orgs/" + path
	}
}

// Tenant tells configure which flow to use, and gives it the legacy flow's token.
type Tenant struct {
	URL         string `json:"url"`
	TokenSchema string `json:"token_schema"`
	Token       string `json:"token"`
	UseV2Flow   bool   `json:"use_v2_flow"`
}

// Named is a label, a runner group or a runner, as configure sees it.
type Named struct {
	ID         int64  `json:"id"`
	Name       string `json:"name"`
	Default    bool   `json:"default,omitempty"`
	IsInternal bool   `json:"isInternal,omitempty"` // the legacy flow's word for Default
}

// Registration is what configure asks for in the broker flow.
type Registration struct {
	URL           string  `json:"url"`
	GroupID       int64   `json:"group_id"`
	Name          string  `json:"name"`
	Labels        []Named `json:"labels"`
	Ephemeral     bool    `json:"ephemeral"`
	DisableUpdate bool    `json:"updates_disabled"`
	Replace       bool    `json:"replace,omitempty"`
	WorkFolder    string  `json:"work_folder"` // only the stand-in tells
}

// Registered answers a [Registration].
type Registered struct {
	ID            int64  `json:"id"`
	Name          string `json:"name"`
	Authorization struct {
		URL       string `json:"authorization_url"`
		ServerURL string `json:"server_url"`
		ClientID  string `json:"client_id"`
	} `json:"authorization"`
}

// Agent is a registration in the legacy flow, in both directions.
type Agent struct {
	ID            int64   `json:"id"`
	Name          string  `json:"name"`
	Labels        []Named `json:"labels"`
	Ephemeral     bool    `json:"ephemeral"`
	DisableUpdate bool    `json:"disableUpdate"`
	WorkFolder    string  `json:"workFolder,omitempty"` // only the stand-in tells
	Authorization struct {
		URL      string `json:"authorizationUrl,omitempty"`
		ClientID string `json:"clientId,omitempty"`
	} `json:"authorization"`
}

// List is the legacy flow's form of a list.
type List struct {
	Count int     `json:"count"`
	Value []Named `json:"value"`
}

// AccessToken is the answer of [TokenPath].
type AccessToken struct {
	Token     string `json:"access_token"`
	Type      string `json:"token_type"`
	ExpiresIn int    `json:"expires_in"`
}

// Session answers the request for one.
type Session struct {
	ID string `json:"sessionId"`
}

// The sources of a [Refusal]. A listener takes any other for a passing fault.
const (
	BrokerSource = "actions-broker-listener"
	RunSource    = "actions-run-service"
)

// Refusal is an error body. Each service fills in its own fields.
type Refusal struct {
	Source       string      `json:"source,omitempty"`
	Status       int         `json:"statusCode,omitempty"`
	Kind         RefusalKind `json:"errorKind,omitempty"`
	ErrorMessage string      `json:"errorMessage,omitempty"`

	// The legacy flow names a .NET exception.
	TypeKey   string `json:"typeKey,omitempty"`
	TypeName  string `json:"typeName,omitempty"`
	Message   string `json:"message,omitempty"`
	ErrorCode int    `json:"errorCode,omitempty"`

	OAuthError string `json:"error,omitempty"`
}

// RefusalKind tells apart the refusals that the runner has words for.
type RefusalKind string

// The kinds of refusal.
const (
	RunnerNotFound RefusalKind = "RunnerNotFound"
	VersionTooOld  RefusalKind = "RunnerVersionTooOld"
	SessionInvalid RefusalKind = "RunnerSessionInvalid"
	JobNotFound    RefusalKind = "AcknowledgeJobNotFound"
)

// LegacyExceptions names the exception that stands for a kind of refusal in the legacy flow.
var LegacyExceptions = map[RefusalKind]string{
	RunnerNotFound: "TaskAgentNotFoundException",
	VersionTooOld:  "AccessDeniedException",
	SessionInvalid: "TaskAgentSessionExpiredException",
}

// InvalidClient is the OAuth error for a registration that is gone.
const InvalidClient = "invalid_client"

// Lines of the real listener that both sides use.
const (
	Connected           = "\n√ Connected to GitHub\n"
	RegistrationDeleted = "Failed to create a session. The runner registration has been deleted from the server, please re-configure. " +
		"Runner registrations are automatically deleted for runners that have not connected to the service recently."
	ShutdownNotice = "The runner has received a shutdown signal. " +
		"This can happen when the runner service is stopped, or a manually started runner is canceled."
)
