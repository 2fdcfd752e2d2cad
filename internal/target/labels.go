package target

import (
	"strings"

	"github.com/runner-init/runner-init/internal/tidy"
)

// ParseLabels splits a list at its commas and line ends. It keeps a space inside a label.
func ParseLabels(list string) []string {
	list = tidy.Value(list)
	if strings.HasPrefix(list, "[") && strings.HasSuffix(list, "]") {
		list = list[1 : len(list)-1] // As "runs-on" has it.
	}
	items := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == '\n' || r == '\r' })
	for i, item := range items {
		items[i] = tidy.Value(item)
	}
	return DistinctLabels(items)
}

// DistinctLabels drops empty and repeated labels. It ignores letter case, as GitHub does.
func DistinctLabels(labels []string) []string {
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
