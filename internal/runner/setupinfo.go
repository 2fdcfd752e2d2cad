package runner

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/runner-init/runner-init/internal/tidy"
)

const (
	// setupInfoFile holds a list of groups, which the worker prints in the step "Set up job".
	setupInfoFile = ".setup_info"
	// setupGroup is the title of our group.
	setupGroup = "runner-init"
)

type setupEntry struct {
	Group  string `json:"group"`
	Detail string `json:"detail"`
}

// SetSetupInfo has "Set up job" print detail, or nothing of ours if that is empty.
// The image's own groups are kept, and a file that is not a plain list of groups is left alone.
func (i Installation) SetSetupInfo(detail string) error {
	var entries []json.RawMessage
	mode := fs.FileMode(0o644)
	if info, err := os.Lstat(i.Home.Join(setupInfoFile)); err == nil {
		if mode = info.Mode(); !mode.IsRegular() {
			return errors.New(setupInfoFile + " is a link or a special file")
		}
		data, err := i.Home.ReadFile(setupInfoFile)
		if err == nil {
			err = json.Unmarshal([]byte(cmp.Or(tidy.Value(tidy.Text(data)), "[]")), &entries)
		}
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", setupInfoFile, err)
		}
	}
	var present string
	entries = slices.DeleteFunc(entries, func(raw json.RawMessage) bool {
		var entry setupEntry
		isOurs := json.Unmarshal(raw, &entry) == nil && entry.Group == setupGroup
		if isOurs {
			present = entry.Detail
		}
		return isOurs
	})
	if detail == present {
		return nil
	}
	if detail != "" {
		ours, _ := json.Marshal(setupEntry{setupGroup, detail})
		entries = append(entries, ours)
	}
	data, err := json.MarshalIndent(entries, "", "  ")
	if err != nil {
		return err
	}
	return i.Home.WriteFile(setupInfoFile, data, mode)
}
