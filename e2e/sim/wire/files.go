package wire

import (
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
)

// The files that make up a runner's identity, and the mark that configure starts them with.
const (
	RunnerFile      = ".runner"
	CredentialsFile = ".credentials"
	KeyFile         = ".credentials_rsaparams"
	BOM             = "\uFEFF"
)

// Identity is what a runner's three files say.
type Identity struct {
	ID            int64
	Name          string
	GroupID       int64
	Group         string
	GitHubURL     string
	ServiceURL    string
	WorkFolder    string
	Ephemeral     bool
	DisableUpdate bool
	Legacy        bool // the older message flow
	ClientID      string
	Key           map[string][]byte
}

// ConfiguredFiles returns the files as configure writes them.
func (id Identity) ConfiguredFiles() map[string][]byte {
	type runner struct {
		IsHostedServer     *bool  `json:"isHostedServer,omitempty"`
		AgentID            int64  `json:"agentId"`
		AgentName          string `json:"agentName"`
		PoolID             int64  `json:"poolId"`
		PoolName           string `json:"poolName"`
		DisableUpdate      bool   `json:"disableUpdate,omitempty"`
		Ephemeral          bool   `json:"ephemeral,omitempty"`
		ServerURL          string `json:"serverUrl"`
		GitHubURL          string `json:"gitHubUrl"`
		WorkFolder         string `json:"workFolder"`
		UseV2Flow          bool   `json:"useV2Flow,omitempty"`
		UseRunnerAdminFlow bool   `json:"useRunnerAdminFlow,omitempty"`
		ServerURLV2        string `json:"serverUrlV2,omitempty"`
	}
	type data struct {
		ClientID         string `json:"clientId"`
		AuthorizationURL string `json:"authorizationUrl"`
		RequireFIPS      string `json:"requireFipsCryptography"`
	}
	type credentials struct {
		Scheme string `json:"scheme"`
		Data   data   `json:"data"`
	}
	settings := runner{
		AgentID: id.ID, AgentName: id.Name, PoolID: id.GroupID, PoolName: id.Group,
		DisableUpdate: id.DisableUpdate, Ephemeral: id.Ephemeral,
		ServerURL: id.ServiceURL + PipelinesPath, GitHubURL: id.GitHubURL, WorkFolder: id.WorkFolder,
	}
	if !id.Legacy {
		settings.UseV2Flow, settings.UseRunnerAdminFlow, settings.ServerURLV2 = true, true, id.ServiceURL+BrokerPath
	}
	if target, err := url.Parse(id.GitHubURL); err != nil || target.Host != "github.com" {
		settings.IsHostedServer = new(false)
	}
	return map[string][]byte{
		RunnerFile:      indentedWithBOM(settings),
		CredentialsFile: indentedWithBOM(credentials{"OAuth", data{id.ClientID, id.ServiceURL + TokenPath, "True"}}),
		KeyFile:         indentedWithBOM(id.Key),
	}
}

// JITFiles returns the entries of a just-in-time config.
func (id Identity) JITFiles() map[string][]byte {
	settings := map[string]string{
		"AgentId": strconv.FormatInt(id.ID, 10), "AgentName": id.Name,
		"PoolId": strconv.FormatInt(id.GroupID, 10), "PoolName": id.Group,
		"ServerUrl": id.ServiceURL + PipelinesPath, "GitHubUrl": id.GitHubURL, "WorkFolder": id.WorkFolder,
		"Ephemeral": "True",
	}
	if !id.Legacy {
		settings["UseV2Flow"], settings["ServerUrlV2"] = "True", id.ServiceURL+BrokerPath
	}
	if id.DisableUpdate {
		settings["DisableUpdate"] = "True"
	}
	type credentials struct {
		Scheme string
		Data   map[string]string
	}
	return map[string][]byte{
		RunnerFile: Encode(settings),
		CredentialsFile: Encode(credentials{"OAuth", map[string]string{
			"ClientId": id.ClientID, "AuthorizationUrl": id.ServiceURL + TokenPath, "RequireFipsCryptography": "True",
		}}),
		KeyFile: Encode(id.Key),
	}
}

// Encode returns the JSON of a value whose type is known to have one.
func Encode[T any](value T) []byte {
	return mustJSON(json.Marshal(value))
}

func indentedWithBOM[T any](value T) []byte {
	return append([]byte(BOM), mustJSON(json.MarshalIndent(value, "", "  "))...)
}

func mustJSON(encoded []byte, err error) []byte {
	if err != nil {
		panic(err)
	}
	return encoded
}

// VersionFile lies beside the binary and names its version, as in a real runner.
const VersionFile = "Runner.Listener.deps.json"

// InstallBin makes dir the bin folder of a runner of the given version.
func InstallBin(standIn, dir, version, controlURL string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range []string{"Runner.Listener", "Runner.Worker"} {
		if err := linkOrCopy(standIn, filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	deps := fmt.Sprintf(`{
  "targets": {".NETCoreApp,Version=v8.0/linux-x64": {"Runner.Listener/%[1]s": {}}},
  "libraries": {"Runner.Listener/%[1]s": {"type": "project"}}
}`, version)
	return WriteFiles(dir, map[string][]byte{VersionFile: []byte(deps), ControlFile: []byte(controlURL)}, 0o644)
}

// InstallScripts writes the runner's root scripts over whatever is in home.
func InstallScripts(home string) error {
	const launch = "#!/bin/sh\nexec \"$(dirname \"$0\")/bin/Runner.Listener\" %s \"$@\"\n"
	scripts := map[string][]byte{
		"run.sh":        fmt.Appendf(nil, launch, Run),
		"config.sh":     fmt.Appendf(nil, launch, Configure),
		"safe_sleep.sh": []byte("#!/bin/sh\nsleep \"$1\"\n"),
	}
	for name := range scripts {
		// The real updater unlinks first, so it replaces a symlink and spares its target.
		if err := os.RemoveAll(filepath.Join(home, name)); err != nil {
			return err
		}
	}
	return WriteFiles(home, scripts, 0o755)
}

// WriteFiles writes files, named relative to dir, with the folders that they need.
func WriteFiles(dir string, files map[string][]byte, mode os.FileMode) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, mode); err != nil {
			return err
		}
	}
	return nil
}

// linkOrCopy prefers a hard link, so that a thousand homes cost one binary.
func linkOrCopy(from, to string) error {
	if err := os.RemoveAll(to); err != nil {
		return err
	}
	if os.Link(from, to) == nil {
		return nil
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE, 0o755)
	if err != nil {
		return err
	}
	if _, err := io.Copy(target, source); err != nil {
		_ = target.Close()
		return err
	}
	return target.Close()
}
