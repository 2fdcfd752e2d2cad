package registration

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/runner-init/runner-init/internal/runner"
	"github.com/runner-init/runner-init/internal/tidy"
)

// GitHub's limits.
const (
	maxNameLength = 64
	maxLabels     = 100
)

// ParseLabels splits a list at its commas and line ends. It drops empty items
// and repeats, and keeps a space inside a label.
func ParseLabels(list string) []string {
	list = tidy.Value(list)
	if strings.HasPrefix(list, "[") && strings.HasSuffix(list, "]") {
		list = list[1 : len(list)-1] // As "runs-on" has it.
	}
	items := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '\n' || r == '\r' })
	for i, item := range items {
		items[i] = tidy.Value(item)
	}
	return distinct(items)
}

// distinct drops empty and repeated labels. It ignores letter case, as GitHub does.
func distinct(labels []string) []string {
	var kept []string
	seen := map[string]bool{"": true}
	for _, label := range labels {
		if key := strings.ToLower(label); !seen[key] {
			seen[key] = true
			kept = append(kept, label)
		}
	}
	return kept
}

func (c Config) allLabels() []string {
	if c.NoDefaultLabels {
		return distinct(c.Labels)
	}
	return distinct(slices.Concat(runner.DefaultLabels(), c.Labels))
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
