package lifecycle

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runner-init/runner-init/health"
)

var (
	lives  = flag.Uint64("lives", 4000, "how many random lives to run")
	update = flag.Bool("update", false, "rewrite the diagram in docs/architecture.md")
)

func TestPromisesHoldForAnyOrderOfEvents(t *testing.T) {
	for seed := range *lives {
		newWorld(seed, func(format string, args ...any) { t.Fatalf("seed %d: %s", seed, fmt.Sprintf(format, args...)) }).live()
	}
}

// The diagram has each change of state that random lives show, with the events
// that most often cause it. It leaves out the stops, which come in any state.
func TestDiagramIsCurrent(t *testing.T) {
	type edge struct{ from, to health.State }
	causes := make(map[edge]map[string]int)
	for seed := range uint64(4000) {
		w := newWorld(seed, t.Fatalf)
		w.onStep = func(from, to health.State, event Event) {
			if e := (edge{from, to}); from != to && to != health.Draining && (to != health.Stopped || from == health.Draining) {
				if causes[e] == nil {
					causes[e] = make(map[string]int)
				}
				causes[e][reflect.TypeOf(event).Name()]++
			}
		}
		w.live()
	}
	var edges strings.Builder
	for _, from := range health.States() {
		for _, to := range health.States() {
			if events := causes[edge{from, to}]; events != nil {
				names := slices.Sorted(maps.Keys(events))
				slices.SortStableFunc(names, func(a, b string) int { return events[b] - events[a] })
				fmt.Fprintf(&edges, "    %s --> %s: %s\n", from, to, strings.Join(names[:min(len(names), 2)], ", "))
			}
		}
	}
	diagram := "```mermaid\nstateDiagram-v2\n    [*] --> starting\n" + edges.String() + "    stopped --> [*]\n```"

	const path = "../../docs/architecture.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile(path, regexp.MustCompile("(?s)```mermaid.*?```").ReplaceAllLiteral(page, []byte(diagram)), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !strings.Contains(string(page), diagram) {
		t.Errorf("the diagram in %s is stale; run \"make docs\"", path)
	}
}
