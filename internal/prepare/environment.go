package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/trust"
	"github.com/runner-init/runner-init/internal/userfile"
)

// The files that add the operator's CAs to what the runner and its jobs trust.
const (
	// fullBundle is trusted in place of the system's CAs, so it repeats them.
	fullBundle = homefs.Private + "/ca-bundle.pem"
	// extraBundle is trusted besides them.
	extraBundle = homefs.Private + "/ca-extra.pem"
)

// Environment returns the runner's environment, which names files that [Plan.Run] writes.
func (p Plan) Environment() proc.Environ {
	env, home := p.Env, p.Listener.Home
	if p.ExtraCAs != nil {
		env = env.With("SSL_CERT_FILE", home.Join(fullBundle)).With("NODE_EXTRA_CA_CERTS", home.Join(extraBundle))
	}
	for _, hook := range jobHooks(p.JobHooksDir) {
		env = env.With(hook.variable, home.Join(hook.name))
	}
	if user := home.Owner; user != nil {
		env = env.Without("USER", "LOGNAME").With("HOME", cmp.Or(user.Home, home.Path))
		if user.Name != "" {
			env = env.With("USER", user.Name).With("LOGNAME", user.Name)
		}
	} else if dir := env.Get("HOME"); dir == "" || dir == "/" {
		// That is what a runtime gives a uid without a passwd entry, and git cannot write there.
		env = env.With("HOME", home.Path)
	}
	return env
}

func (p Plan) writeSupportFiles(context.Context) *Error {
	home := p.Listener.Home
	var errs []error
	if p.ExtraCAs != nil {
		errs = append(errs,
			p.writeBundle(extraBundle, p.Env.Get("NODE_EXTRA_CA_CERTS")),
			p.writeBundle(fullBundle, p.Env.Get("SSL_CERT_FILE"),
				"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"))
	}
	for _, hook := range jobHooks(p.JobHooksDir) {
		errs = append(errs, home.WriteFile(hook.name, hook.script, 0o755))
	}
	return p.unwritable(home.Path, adviceHome, errors.Join(errs...))
}

// writeBundle writes the first of the base files that can be read, followed by the operator's CAs.
func (p Plan) writeBundle(name string, bases ...string) error {
	var bundle []byte
	for _, path := range bases {
		if base, err := userfile.Read(os.OpenFile, path, trust.MaxBundle); err == nil {
			bundle = append(base, '\n')
			break
		}
	}
	return p.Listener.Home.WriteFile(name, append(bundle, p.ExtraCAs...), 0o644)
}

func (p Plan) updateSystemCAs(ctx context.Context) *Error {
	if !p.UpdateCAs {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, p.Hooks.Timeout)
	defer cancel()
	if err := p.runCAUpdate(ctx); err != nil {
		return &Error{
			Err:    fmt.Errorf("cannot update the system's CAs: %w", err),
			Advice: "RUNNER_INIT_CA_FILE needs neither root nor a writable system", Tolerable: true,
		}
	}
	return nil
}

func (p Plan) runCAUpdate(ctx context.Context) error {
	search := p.Env.With("PATH", p.Env.Get("PATH")+":/usr/sbin:/usr/bin")
	command := proc.Command{Env: search, Stdout: p.Hooks.Stdout, Stderr: p.Hooks.Stderr}
	var ok bool
	if command.Path, ok = search.LookPath("update-ca-certificates"); !ok {
		if command.Path, ok = search.LookPath("update-ca-trust"); !ok {
			return errors.New("the image has neither update-ca-certificates nor update-ca-trust")
		}
	}
	tool := command.Path
	if sudo, ok := search.LookPath("sudo"); ok && os.Geteuid() != 0 {
		command.Path, command.Args = sudo, []string{"-n", tool}
	}
	exit, err := proc.Run(ctx, command)
	if err == nil && !exit.Success() {
		return fmt.Errorf("%s %v", tool, exit)
	}
	return err
}
