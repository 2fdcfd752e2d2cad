package registration

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/target"
)

// GitHub's limits.
const (
	maxNameLength = 64
	maxLabels     = 100
)

// ParseLabels splits a list at its commas and line ends. It drops empty items
// and repeats, and keeps a space inside a label.
func ParseLabels(list string) []string { return target.ParseLabels(list) }

func (c Config) allLabels() []string {
	if c.NoDefaultLabels {
		return target.DistinctLabels(c.Labels)
	}
	return target.DistinctLabels(slices.Concat(runner.DefaultLabels(), c.Labels))
}

// fitName cuts a default name that is too long. The hash keeps names apart that
// differ only at the end, as those of pods do.
func fitName(name string) string {
	if len([]rune(name)) <= maxNameLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	return withSuffix(name, hex.EncodeToString(sum[:4]))
}

func withSuffix(name, suffix string) string {
	runes := []rune(name)
	return string(runes[:min(len(runes), maxNameLength-len(suffix)-1)]) + "-" + suffix
}
