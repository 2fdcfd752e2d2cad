package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"github.com/runner-init/runner-init/internal/tidy"
)

var (
	// The listener writes any entry of a config, so GitHub may add files. A plain name stays in the home.
	plainName = regexp.MustCompile(`^\.?\w[\w.-]{0,100}$`)
	// reservedName covers what decides which programs run, and runner-init's own files.
	reservedName = regexp.MustCompile(`^(\.env|\.path|\.runner-init.*|bin|externals|.*\.sh)$`)
)

// DecodeJIT unpacks a just-in-time config, which is base64 of a JSON object
// that maps file names to base64, and checks the registration in it.
func DecodeJIT(blob string) (Files, Settings, error) {
	data, err := tidy.Base64(tidy.Value(blob))
	if err != nil {
		return nil, Settings{}, errors.New("it is not base64")
	}
	var entries map[Name]string
	if err := json.Unmarshal([]byte(tidy.Text(data)), &entries); err != nil || len(entries) == 0 {
		return nil, Settings{}, errors.New("it is cut off, or holds no list of files")
	}
	files := make(Files, len(entries))
	for name, encoded := range entries {
		if !plainName.MatchString(string(name)) || reservedName.MatchString(string(name)) {
			return nil, Settings{}, fmt.Errorf("it holds %q, which is not one of the runner's files", tidy.Line(string(name), 64))
		}
		if files[name], err = tidy.Base64(encoded); err != nil {
			return nil, Settings{}, fmt.Errorf("its %s is not base64", name)
		}
	}
	settings, err := files.Parse()
	if err != nil {
		return nil, Settings{}, fmt.Errorf("its %w", err)
	}
	settings.Ephemeral = true
	return files, settings, nil
}
