package settings

import "strings"

// Family is an entrypoint whose variables runner-init reads too.
type Family struct {
	Title string
	// Applies says when the variables are read.
	Applies   string
	Variables []Foreign

	// applies reports whether the environment is one of this family's. Nil is always.
	applies func(*environment) bool
	// adapt does what the rows of Variables cannot say.
	adapt func(*environment)
}

// Foreign is a row of a family's table: variables with one effect.
type Foreign struct {
	Names []string
	// Effect is what they do or, if Ignored, why they do nothing.
	Effect  string
	Ignored bool

	// setting is the native setting that the variables stand for, if any.
	setting Name
	// value is what the setting becomes when they ask for something. Empty is their own value.
	value string
	// asks reports whether a value that is not empty asks for something. Nil is always.
	asks func(string) bool
}

// Families returns the families, in the order in which they can name the target.
func Families() []Family {
	return []Family{official(), legacyARC(), myoung34(), dockerDaemon(), homeMade()}
}

func sameAs(setting Name, names ...string) Foreign {
	return Foreign{Names: names, Effect: "As " + string(setting) + ".", setting: setting}
}

func honoured(effect string, names ...string) Foreign { return Foreign{Names: names, Effect: effect} }

func ignored(reason string, asks func(string) bool, names ...string) Foreign {
	return Foreign{Names: names, Effect: reason, Ignored: true, asks: asks}
}

func isTrue(value string) bool     { return value == "true" }
func isNotFalse(value string) bool { return value != "false" }

func (e *environment) adapt() {
	for _, family := range Families() {
		if family.applies != nil && !family.applies(e) {
			continue
		}
		for _, row := range family.Variables {
			for _, variable := range row.Names {
				e.applyRow(row, variable)
			}
		}
		family.adapt(e)
	}
}

func (e *environment) applyRow(row Foreign, variable string) {
	switch value := e.get(variable); {
	case value == "" || row.asks != nil && !row.asks(value):
	case row.Ignored:
		e.warn("%s is ignored: %s", variable, strings.ToLower(row.Effect[:1])+strings.TrimSuffix(row.Effect[1:], "."))
	case row.value != "":
		if on, err := parseBool(value); err == nil && !on {
			e.warn("%s=%s counts as on, as it did before; leave it out to turn it off", variable, value)
		}
		e.offer(row.setting, variable, row.value)
	case row.setting != "":
		e.offer(row.setting, variable, value)
	}
}

// foreignValue parses a variable that no native setting stands for.
func foreignValue[T any](e *environment, variable string, fallback T, parse func(string) (T, error)) T {
	text := e.get(variable)
	if text == "" {
		return fallback
	}
	value, err := parse(text)
	if placeholder.MatchString(text) {
		e.fault("", variable, unexpanded)
	} else if err != nil {
		e.fault("", variable, err.Error())
	}
	return value
}

func homeMade() Family {
	return Family{
		Title:   "Home-made images for KEDA",
		Applies: "Always.",
		Variables: []Foreign{
			ignored("Images differ on what it means, so set RUNNER_URL.", nil, "GH_URL", "REGISTRATION_TOKEN_API_URL"),
		},
		adapt: func(e *environment) {
			if e.get(legacyServer) != "" && !e.has(URL) && !e.has(JITConfig) {
				e.fault(URL, legacyServer, "is only the server's address, and nothing names the target; set "+string(URL))
			}
		},
	}
}
