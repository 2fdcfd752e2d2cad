package registration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/runner/identity"
)

// wish is what a registration was asked for with. It is stored beside the
// runner's own files, which do not hold the labels.
type wish struct {
	ID     int64    `json:"id"`
	URL    string   `json:"url"`
	Name   string   `json:"name"`
	Labels []string `json:"labels"`
	Group  string   `json:"group"`
}

// wishFor is in lower case and sorted, so that equal wishes look the same.
func (c Config) wishFor(id int64) wish {
	labels := c.allLabels()
	for i, label := range labels {
		labels[i] = strings.ToLower(label)
	}
	slices.Sort(labels)
	return wish{
		ID:     id,
		URL:    strings.ToLower(c.Target.String()),
		Name:   strings.ToLower(c.requestedName()),
		Labels: labels,
		Group:  strings.ToLower(cmp.Or(c.Group, defaultGroupName)),
	}
}

// fits reports whether an existing registration is the one that c asks for.
func (c Config) fits(found existing) bool {
	settings := found.settings
	if found.err != nil || c.Ephemeral || settings.Ephemeral {
		return false
	}
	var had wish
	if json.Unmarshal(found.files[identity.Request], &had) != nil || had.ID != settings.ID {
		// Another entrypoint made it.
		return c.Target.is(settings.URL) && strings.EqualFold(settings.Name, c.requestedName())
	}
	want := c.wishFor(settings.ID)
	return had.URL == want.URL && had.Name == want.Name && had.Group == want.Group && slices.Equal(had.Labels, want.Labels)
}

// reuse adopts the registration in the home, where that is the thing to do.
func (r *Registrar) reuse() (runner Runner, reused bool, err error) {
	kind := r.config.Credentials.kind
	if kind == JITCredentials || r.lookedAtHome && kind != NoCredentials {
		return Runner{}, false, nil
	}
	r.lookedAtHome = true
	found := r.findExisting()
	if found.isCopy {
		if err := r.home.Store(found.files); err != nil {
			return Runner{}, false, localFault(err)
		}
		_ = r.setAside().Clear()
	}
	if runner, reused, err = r.judge(found); reused {
		r.ledger.adopt(found.settings)
	} else if settings, err := found.files.Settings(); err == nil && (settings.URL == "" || r.config.Target.is(settings.URL)) {
		r.ledger.inherit(settings)
	}
	return runner, reused, err
}

// existing is what a start finds of an earlier registration.
type existing struct {
	files    identity.Files
	settings identity.Settings
	err      error
	isCopy   bool
}

func (r *Registrar) findExisting() existing {
	var found existing
	if found.files, found.settings, found.err = r.home.Verify(); found.err == nil {
		return found
	}
	for _, place := range r.copies() {
		if files, settings, err := place.Verify(); err == nil {
			return existing{files: files, settings: settings, isCopy: true}
		}
	}
	return found
}

// judge decides whether what was found is to be used, and changes nothing.
func (r *Registrar) judge(found existing) (runner Runner, usable bool, err error) {
	target := r.config.Target
	switch {
	case r.config.Credentials.kind != NoCredentials:
		if !r.config.fits(found) {
			return Runner{}, false, nil
		}
		runner = r.describe(found.settings)
		if _, ours := found.files[identity.Request]; !ours {
			runner.Labels = nil
		}
	case found.err != nil:
		return Runner{}, false, invalidFiles(r.home.Dir.Path, found.err)
	case !target.IsZero() && found.settings.URL != "" && !target.is(found.settings.URL):
		return Runner{}, false, invalidFiles(r.home.Dir.Path, fmt.Errorf("it is not one for %v", target))
	default:
		runner = runnerOf(found.settings)
	}
	runner.Reused = true
	return runner, true, nil
}

// setAside is where a valid registration waits while "configure" tries to replace it.
func (r *Registrar) setAside() identity.Place {
	return identity.Place{Dir: r.home.Dir, Folder: homefs.Private + "/previous"}
}

func (r *Registrar) backup() identity.Place {
	return identity.Place{Dir: homefs.Dir{Path: r.config.BackupDir, Owner: r.home.Dir.Owner}}
}

func (r *Registrar) copies() []identity.Place {
	if r.config.BackupDir == "" {
		return []identity.Place{r.setAside()}
	}
	return []identity.Place{r.setAside(), r.backup()}
}

// recordRequest prepares a new registration for reuse. It works without, so a failure only warns.
func (r *Registrar) recordRequest(settings identity.Settings) {
	if settings.Ephemeral {
		return
	}
	note, err := json.Marshal(r.config.wishFor(settings.ID))
	if err == nil {
		err = r.home.Write(identity.Request, note)
	}
	if err == nil && r.config.BackupDir != "" {
		var files identity.Files
		if files, err = r.home.Load(); err == nil {
			err = r.backup().Store(files)
		}
	}
	if err != nil {
		r.config.Logger.Warn("cannot save the registration for the next start", "error", err)
	}
}
