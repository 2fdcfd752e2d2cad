// Package identity reads, checks and writes the files in which the runner
// keeps its registration.
package identity

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/runner-init/runner-init/internal/homefs"
)

// Name is the name of a file in the runner's home.
type Name string

// The files of a registration.
const (
	Key                 Name = ".credentials_rsaparams"
	Credentials         Name = ".credentials"
	MigratedCredentials Name = ".credentials_migrated"
	MigratedRunner      Name = ".runner_migrated"
	Runner              Name = ".runner"
	// Request is runner-init's note of what the registration was made with.
	Request Name = ".runner-init-request"
)

// Names lists the files in the order of writing. Runner comes last, because
// the listener counts as configured once that exists.
func Names() []Name {
	return []Name{Request, Key, Credentials, MigratedCredentials, MigratedRunner, Runner}
}

// Files maps each file that exists to its content.
type Files map[Name][]byte

// extraNames lists the files that a just-in-time config has beside the known ones.
func (f Files) extraNames() []Name {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(name Name) bool { return slices.Contains(Names(), name) })
}

// Place is a folder that holds a registration, or a copy of one.
type Place struct {
	Dir homefs.Dir
	// Folder lies below Dir. Empty is Dir itself.
	Folder string
}

func (p Place) path(name Name) string { return filepath.Join(p.Folder, string(name)) }

// Load reads the files that exist.
func (p Place) Load() (Files, error) {
	files := make(Files)
	for _, name := range Names() {
		data, err := p.Dir.ReadFile(p.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		files[name] = data
	}
	return files, nil
}

// Verify loads the files and checks that they make a registration.
func (p Place) Verify() (Files, Settings, error) {
	files, err := p.Load()
	if err != nil {
		return nil, Settings{}, err
	}
	settings, err := files.Parse()
	return files, settings, err
}

// Foreign describes a valid registration that runner-init did not make, and says when it was written.
func (p Place) Foreign() (settings Settings, written time.Time, ok bool) {
	files, settings, err := p.Verify()
	if request, _ := decode[struct{ ID int64 }](files, Request); err != nil || request.ID == settings.ID {
		return Settings{}, time.Time{}, false
	}
	info, err := os.Stat(p.Dir.Join(p.path(Runner)))
	if err != nil {
		return Settings{}, time.Time{}, false
	}
	return settings, info.ModTime(), true
}

// DropDamagedMigrations removes each migrated file that does not parse, as a
// kill can leave it. The listener would die of it, and does without it.
func (p Place) DropDamagedMigrations() {
	files, _ := p.Load()
	for _, name := range []Name{MigratedCredentials, MigratedRunner} {
		if _, err := decode[struct{}](files, name); err != nil && files[name] != nil {
			_ = p.Dir.Remove(p.path(name)) // If it stays, the listener names it.
		}
	}
}

// Store makes files the only registration in the place.
func (p Place) Store(files Files) error {
	if err := p.Dir.Create(); err != nil {
		return err
	}
	if err := p.Clear(); err != nil {
		return err
	}
	for _, name := range slices.Concat(files.extraNames(), Names()) {
		if data, ok := files[name]; ok {
			if err := p.Write(name, data); err != nil {
				return err
			}
		}
	}
	return nil
}

// Write replaces one file.
func (p Place) Write(name Name, data []byte) error {
	return p.Dir.WriteFile(p.path(name), data, 0o600)
}

// Clear removes every file of the registration.
func (p Place) Clear() error {
	var paths []string
	for _, name := range slices.Backward(Names()) {
		paths = append(paths, p.path(name))
	}
	if err := p.Dir.Remove(paths...); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
