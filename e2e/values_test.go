//go:build linux

package e2e_test

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/pem"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
)

// The tests here give values as people really write them, and expect what a clean value gives.

func TestURLForms(t *testing.T) {
	t.Parallel()
	for url, want := range map[string]sim.Scope{
		"https://github.com/acme/app/":                              sim.Repo,
		"https://github.com/acme/app.git":                           sim.Repo,
		"github.com/acme/app":                                       sim.Repo,
		"https://GitHub.COM/acme/app":                               sim.Repo,
		"https://www.github.com/acme/app":                           sim.Repo,
		`"https://github.com/acme/app"`:                             sim.Repo,
		"https://github.com/acme/app/settings/actions/runners/new":  sim.Repo,
		"https://github.com/orgs/acme":                              sim.Org,
		"https://github.com/organizations/acme/settings/actions":    sim.Org,
		"https://github.com/enterprises/acme-corp/settings/actions": sim.Enterprise,
	} {
		t.Run(url, func(t *testing.T) {
			t.Parallel()
			r := harness.New(t)
			r.Start(withPAT.With(harness.Env{"RUNNER_URL": url})).AwaitReady()
			if got := r.OnlyRunner().Scope; got != want {
				t.Errorf("registered in %s, want %s", got, want)
			}
			if args := r.AwaitProcess(sim.Configure, 1).Args; !slices.Contains(args, want.URL()) {
				t.Errorf("configure got %q, want the clean URL %s", args, want.URL())
			}
		})
	}
}

func TestBooleanForms(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]bool{
		"TRUE": true, "1": true, "yes": true, "on": true, `"true"`: true, "True\r": true,
		"False": false, "0": false, "no": false, "OFF": false,
	} {
		t.Run(value, func(t *testing.T) {
			t.Parallel()
			r := harness.New(t)
			r.Start(withPAT.With(harness.Env{"RUNNER_EPHEMERAL": value})).AwaitReady()
			if got := r.OnlyRunner().Ephemeral; got != want {
				t.Errorf("ephemeral is %t, want %t", got, want)
			}
		})
	}
}

func TestBareNumberIsSeconds(t *testing.T) {
	t.Parallel()
	r := harness.New(t)
	r.GitHub.RefuseConnections()
	exit := r.Start(withPAT.With(harness.Env{"RUNNER_INIT_REGISTER_TIMEOUT": " 2 "})).AwaitExit(harness.RegistrationTimeout)
	if exit.Took < 2*time.Second {
		t.Errorf("gave up after %v, want 2 s", exit.Took)
	}
}

// actions/runner#4124
func TestLabelForms(t *testing.T) {
	t.Parallel()
	each(t, bothWays, func(t *testing.T, env harness.Env) {
		r := harness.New(t)
		s := r.Start(env.With(harness.Env{"RUNNER_LABELS": "full_build staging, gpu ,,GPU,linux"}))
		s.AwaitReady()
		architecture := map[string]string{"amd64": "X64", "arm64": "ARM64"}[runtime.GOARCH]
		if diff := cmp.Diff([]string{"self-hosted", "Linux", architecture, "full_build staging", "gpu"}, r.OnlyRunner().Labels); diff != "" {
			t.Errorf("labels (-want +got):\n%s", diff)
		}
		s.AwaitLog("WARN", "full_build staging", "comma")
	})
}

// spellings are what shells, YAML and Secrets do to a value in a variable.
var spellings = map[string]func(string) string{
	"final LF":      func(s string) string { return s + "\n" }, // actions/actions-runner-controller#181
	"spaces":        func(s string) string { return "  " + s + " \t" },
	"double quotes": func(s string) string { return `"` + s + `"` },
	"single quotes": func(s string) string { return "'" + s + "'\n" },
	"BOM and CRLF":  func(s string) string { return "\uFEFF" + windowsLines(s) },
}

// encodings are how editors and PowerShell save a value in a file.
var encodings = map[string]func(string) string{
	"CRLF":          windowsLines,
	"UTF-8 BOM":     func(s string) string { return "\uFEFF" + s },
	"UTF-16":        func(s string) string { return inUTF16(binary.LittleEndian, "\uFEFF"+windowsLines(s)) },
	"UTF-16 BE":     func(s string) string { return inUTF16(binary.BigEndian, "\uFEFF"+s) },
	"UTF-16 no BOM": func(s string) string { return inUTF16(binary.LittleEndian, s) },
}

func windowsLines(s string) string { return strings.ReplaceAll(s+"\n", "\n", "\r\n") }

func inUTF16(order binary.AppendByteOrder, s string) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune(s)) {
		encoded = order.AppendUint16(encoded, unit)
	}
	return string(encoded)
}

// secretVariables gives, for each secret, a way of registering that uses it.
var secretVariables = map[string]string{
	"GITHUB_PAT": "PAT", "GITHUB_APP_PRIVATE_KEY": "App", "RUNNER_TOKEN": "registration token", "ACTIONS_RUNNER_INPUT_JITCONFIG": "JIT config",
}

func TestSecretForms(t *testing.T) {
	t.Parallel()
	for variable, name := range secretVariables {
		t.Run(variable, func(t *testing.T) {
			t.Parallel()
			each(t, spellings, func(t *testing.T, spell func(string) string) {
				r := harness.New(t)
				env := ephemeralWays[name](r)
				r.Start(env.With(harness.Env{variable: spell(env[variable])})).AwaitReady()
			})
			each(t, encodings, func(t *testing.T, encode func(string) string) {
				r := harness.New(t)
				env := ephemeralWays[name](r)
				r.Start(env.With(harness.Env{variable: harness.Unset, variable + "_FILE": r.File("secret", encode(env[variable]))})).AwaitReady()
			})
		})
	}
}

// kedacore/keda#6083
func TestKeyForms(t *testing.T) {
	t.Parallel()
	app := sim.NewApp()
	pkcs8, err := x509.MarshalPKCS8PrivateKey(app.Key)
	if err != nil {
		t.Fatal(err)
	}
	each(t, map[string]string{
		"PKCS #8":             string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8})),
		`literal \n`:          strings.ReplaceAll(app.PEM(), "\n", `\n`),
		`literal \r\n`:        strings.ReplaceAll(app.PEM(), "\n", `\r\n`),
		"folded with spaces":  strings.ReplaceAll(app.PEM(), "\n", " "),
		"folded with nothing": strings.ReplaceAll(app.PEM(), "\n", ""),
		"indented":            strings.ReplaceAll(app.PEM(), "\n", "\n    "),
		"base64":              base64.StdEncoding.EncodeToString([]byte(app.PEM())),
		"base64 in lines":     wrapped(base64.StdEncoding.EncodeToString([]byte(app.PEM())), "\n"),
	}, func(t *testing.T, key string) {
		r := harness.New(t)
		r.Start(installApp(r.GitHub, app).With(harness.Env{"GITHUB_APP_PRIVATE_KEY": key})).AwaitReady()
	})
}

// wrapped breaks text into lines, as the base64 command does.
func wrapped(text, lineEnd string) string {
	return string(bytes.Join(slices.Collect(slices.Chunk([]byte(text), 76)), []byte(lineEnd)))
}

func TestWrappedJITConfig(t *testing.T) {
	t.Parallel()
	each(t, map[string]string{"LF": "\n", "CRLF": "\r\n", "folded by YAML": " "}, func(t *testing.T, lineEnd string) {
		r := harness.New(t)
		config, _ := r.GitHub.NewJITConfig("ci-1")
		r.Start(jitConfigEnv(wrapped(config, lineEnd))).AwaitReady()
	})
}

func TestPlainValueForms(t *testing.T) {
	t.Parallel()
	each(t, spellings, func(t *testing.T, spell func(string) string) {
		r := harness.New(t)
		group := r.GitHub.AddGroup(sim.Org, "GPU Pool")
		r.Start(ephemeralPAT.With(harness.Env{"RUNNER_URL": spell(sim.Org.URL()), "RUNNER_NAME": spell("ci-1"), "RUNNER_GROUP": spell("GPU Pool")})).AwaitReady()
		if got := r.OnlyRunner(); got.Name != "ci-1" || got.GroupID != group {
			t.Errorf("registered %q in group %d, want ci-1 in %d", got.Name, got.GroupID, group)
		}
	})
}
