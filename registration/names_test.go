package registration

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/runner-init/runner-init/internal/seeded"
)

func TestParseLabels(t *testing.T) {
	for list, want := range map[string][]string{
		"full_build staging, gpu ,,GPU": {"full_build staging", "gpu"},
		`["a", 'b']`:                    {"a", "b"},
		"a\r\nb,\n":                     {"a", "b"},
		" , ":                           nil,
	} {
		if got := ParseLabels(list); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", list, got, want)
		}
	}
}

func TestDecoratedLabelsAreTheSame(t *testing.T) {
	seeded.Check(t, 200, func(t *rapid.T) {
		want := rapid.SliceOfDistinct(rapid.StringMatching(`[a-z]([a-z -]{0,6}[a-z])?`), rapid.ID).Draw(t, "labels")
		var list strings.Builder
		for _, label := range want {
			list.WriteString(" " + label + rapid.SampledFrom([]string{",", " , ,", "\r\n", "," + strings.ToUpper(label) + ","}).Draw(t, "gap"))
		}
		if got := ParseLabels(list.String()); !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, want %q", list.String(), got, want)
		}
	})
}

func FuzzParseLabels(f *testing.F) {
	for _, seed := range []string{"a,b", "[", `"a","A"`, "\ufeff a b ,\r\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		seen := make(map[string]bool)
		for _, label := range ParseLabels(list) {
			if label == "" || label != strings.TrimSpace(label) || strings.ContainsAny(label, ",\n") || seen[strings.ToLower(label)] {
				t.Errorf("%q gives the label %q", list, label)
			}
			seen[strings.ToLower(label)] = true
		}
	})
}
