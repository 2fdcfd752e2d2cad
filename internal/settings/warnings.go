package settings

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/runner-init/runner-init/internal/tidy"
	"github.com/runner-init/runner-init/registration"
)

const ownPrefix = "RUNNER_INIT_"

// warnOfUnknownNames only warns, because Kubernetes makes such names for a Service called runner-init.
func (e *environment) warnOfUnknownNames() {
	settings := Table()
	for _, entry := range e.raw {
		variable, _, _ := strings.Cut(entry, "=")
		isSetting := func(s Setting) bool { return string(s.Name) == variable }
		if !strings.HasPrefix(variable, ownPrefix) || e.get(variable) == "" || slices.ContainsFunc(settings, isSetting) {
			continue
		}
		nearest := slices.MinFunc(settings, func(a, b Setting) int { return distance(variable, a.Name) - distance(variable, b.Name) })
		e.warn("%s is not a setting; the nearest is %s", tidy.Line(variable, 100), nearest.Name)
	}
}

// distance counts a name that is cut short, or has our prefix by mistake, as one slip.
func distance(variable string, name Name) int {
	edits := levenshtein.ComputeDistance(variable, string(name))
	if strings.HasPrefix(string(name), variable) || strings.Replace(variable, "INIT_", "", 1) == string(name) {
		return min(edits, 1)
	}
	return edits
}

func (e *environment) warnOfOddValues() {
	r := e.Registration
	for _, label := range r.Labels {
		if strings.Contains(label, " ") {
			e.warn("%s has %q as one label; commas separate labels, and spaces do not", e.Sources[Labels], label)
		}
	}
	if r.Target.Scope() == registration.Repository && r.Group != "" && !strings.EqualFold(r.Group, "Default") {
		e.warn("%s is ignored, because a repository has no runner groups", e.Sources[Group])
	}
	if r.Method == registration.MethodJIT && e.has(Ephemeral) && !r.Ephemeral && !e.isAtFault(Ephemeral) {
		e.fault(Method, e.Sources[Method], "is jit, which makes a runner ephemeral, but "+e.Sources[Ephemeral]+" is off; leave one of them out")
	}
}
