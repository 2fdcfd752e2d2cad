package settings

import (
	"fmt"
	"regexp"

	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/tidy"
)

const fileSuffix = "_FILE"

// environment is the work in progress of reading the settings.
type environment struct {
	Values
	raw   proc.Environ
	given map[Name]givenValue
}

// givenValue is the text of a native setting, and the variable that it came from.
type givenValue struct {
	text, variable string
	// isPath means that text names the file that holds the secret.
	isPath bool
}

// get returns a variable's tidied value. An empty one counts as unset.
func (e *environment) get(variable string) string { return tidy.Value(e.raw.Get(variable)) }

func (e *environment) has(name Name) bool { return e.given[name].text != "" }

// offer gives a setting a value unless it has one. Native names come first, so they beat their aliases.
func (e *environment) offer(name Name, variable, text string) {
	if text != "" && !e.has(name) {
		e.given[name] = givenValue{text: text, variable: variable}
		e.Sources[name] = variable
	}
}

// alias offers a foreign variable's value as it stands.
func (e *environment) alias(name Name, variable string) { e.offer(name, variable, e.get(variable)) }

func (e *environment) offerFile(name Name) {
	variable := string(name) + fileSuffix
	switch path := e.get(variable); {
	case path == "":
	case e.has(name):
		e.fault(name, string(name), "and "+variable+" are both set; keep one of them")
	default:
		e.given[name] = givenValue{text: path, variable: variable, isPath: true}
		e.Sources[name], e.SecretFiles[variable] = variable, path
	}
}

func (e *environment) fault(name Name, variable, problem string) {
	e.Faults = append(e.Faults, Fault{Setting: name, Variable: variable, Problem: problem})
}

func (e *environment) warn(format string, args ...any) {
	e.Warnings = append(e.Warnings, fmt.Sprintf(format, args...))
}

// placeholder matches what Kubernetes, a shell, Compose or a template should have filled in.
var placeholder = regexp.MustCompile(`\$\(\w+\)|\$\{[^}]*\}|^\$[A-Za-z_]\w*$|\{\{.*\}\}`)

const unexpanded = "holds a reference that was never filled in, such as $(VAR); define that variable first, or give the value itself"

func (e *environment) parse(s Setting) {
	if s.Secret {
		return
	}
	if s.Default != "" {
		_ = s.store(s.Default) // A test holds every default to its parser.
	}
	switch given := e.given[s.Name]; {
	case given.text == "":
	case placeholder.MatchString(given.text):
		e.fault(s.Name, given.variable, unexpanded)
	default:
		if err := s.store(given.text); err != nil {
			e.fault(s.Name, given.variable, err.Error())
		}
	}
}
