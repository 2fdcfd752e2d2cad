package identity

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
)

// ErrAbsent reports that no file of a registration exists.
var ErrAbsent = errors.New(string(Runner) + " and the other files are missing")

// Settings is what the file [Runner] says.
type Settings struct {
	ID        int64
	Name      string
	URL       string
	Group     string
	Ephemeral bool
}

// Parse checks that the files exist, parse and name a runner. Its errors show
// nothing of their content.
func (f Files) Parse() (Settings, error) {
	if _, noted := f[Request]; len(f) == 0 || len(f) == 1 && noted {
		return Settings{}, ErrAbsent
	}
	settings, err := f.Settings()
	if err != nil {
		return Settings{}, err
	}
	if file, err := decode[struct{ Scheme string }](f, Credentials); err != nil || file.Scheme == "" {
		return Settings{}, cmp.Or(err, fmt.Errorf("%s holds no credentials", Credentials))
	}
	if file, err := decode[struct{ D, Modulus string }](f, Key); err != nil || file.D == "" || file.Modulus == "" {
		return Settings{}, cmp.Or(err, fmt.Errorf("%s holds no key", Key))
	}
	return settings, nil
}

// scalar is a JSON value as text. "configure" writes numbers and booleans, and
// a just-in-time config has the same values as strings.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	*s = scalar(bytes.Trim(data, `"`))
	return nil
}

// Settings reads the file [Runner] alone.
func (f Files) Settings() (Settings, error) {
	file, err := decode[struct {
		AgentID, Ephemeral             scalar
		AgentName, PoolName, GitHubURL string
	}](f, Runner)
	if err != nil {
		return Settings{}, err
	}
	id, err := strconv.ParseInt(string(file.AgentID), 10, 64)
	if err != nil || id <= 0 || file.AgentName == "" {
		return Settings{}, fmt.Errorf("%s names no runner", Runner)
	}
	return Settings{
		ID:        id,
		Name:      file.AgentName,
		URL:       file.GitHubURL,
		Group:     file.PoolName,
		Ephemeral: strings.EqualFold(string(file.Ephemeral), "true"),
	}, nil
}

// decode relies on encoding/json to match field names in either letter case.
func decode[T any](f Files, name Name) (T, error) {
	var value T
	data, ok := f[name]
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case !ok:
		return value, fmt.Errorf("%s is missing", name)
	case len(data) == 0:
		return value, fmt.Errorf("%s is empty", name)
	case json.Unmarshal(data, &value) != nil:
		return value, fmt.Errorf("%s is cut off or damaged", name)
	}
	return value, nil
}

// DisableUpdate turns self-update off, which a just-in-time config cannot be asked to do.
func (f Files) DisableUpdate() error {
	fields, err := decode[map[string]json.RawMessage](f, Runner)
	if err != nil {
		return err
	}
	const field = "DisableUpdate"
	maps.DeleteFunc(fields, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, field) })
	fields[field] = json.RawMessage(`"True"`)
	f[Runner], err = json.Marshal(fields)
	return err
}
