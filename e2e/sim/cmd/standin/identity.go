//go:build linux

package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/runner-init/runner-init/e2e/sim/wire"
)

const migrated = "_migrated"

// settings is .runner in either of its forms.
type settings struct {
	AgentID            json.Number
	AgentName          string
	PoolID             json.Number
	GitHubURL          string
	WorkFolder         string
	Ephemeral          looseBool
	DisableUpdate      looseBool
	UseV2Flow          looseBool
	UseRunnerAdminFlow looseBool
}

// looseBool is true or "True".
type looseBool bool

func (b *looseBool) UnmarshalJSON(text []byte) error {
	value, err := strconv.ParseBool(strings.Trim(string(text), `"`))
	*b = looseBool(value)
	return err
}

func readJSON[T any](path string) (value T, err error) {
	content, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(content, []byte(wire.BOM)), &value)
	}
	return value, err
}

func (p *process) exists(name string) bool {
	_, err := os.Stat(p.path(name))
	return err == nil
}

// configured counts the migrated file too.
func (p *process) configured() bool {
	return p.exists(wire.RunnerFile) || p.exists(wire.RunnerFile+migrated)
}

// abortOnCorruptSettings is what every command does first.
func (p *process) abortOnCorruptSettings() {
	if _, err := readJSON[settings](p.path(wire.RunnerFile)); err != nil && !errors.Is(err, os.ErrNotExist) {
		unhandled("Newtonsoft.Json.JsonReaderException", err.Error())
	}
}

func (p *process) workFolder(s settings) string {
	if filepath.IsAbs(s.WorkFolder) {
		return s.WorkFolder
	}
	return p.path(s.WorkFolder)
}

// unpack writes a JIT config's entries without checking their names, and returns the message of a failure.
func (p *process) unpack(config string) string {
	decoded, err := base64.StdEncoding.DecodeString(config)
	if err != nil {
		return "The input is not a valid Base-64 string as it contains a non-base 64 character, more than two padding characters, or an illegal character among the padding characters."
	}
	var files map[string][]byte
	if err := json.Unmarshal(decoded, &files); err != nil {
		return "Unexpected character encountered while parsing value."
	}
	if err := wire.WriteFiles(p.home, files, 0o644); err != nil {
		_, message := fileException(err)
		return message
	}
	return ""
}

func (p *process) removeIdentity() {
	for _, name := range []string{wire.CredentialsFile, wire.CredentialsFile + migrated, wire.KeyFile, wire.RunnerFile, wire.RunnerFile + migrated} {
		_ = os.Remove(p.path(name))
	}
	printDecorated("√ Removed .credentials\n√ Removed .runner")
}
