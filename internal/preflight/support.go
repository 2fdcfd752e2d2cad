package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/hooks"
	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/trust"
)

// caBundle is a variable that names a file of CAs, and the file that we give it.
type caBundle struct {
	variable, name string
	// replaces means that the file is trusted in place of the system's CAs, so it has to repeat them.
	replaces bool
}

func caBundles() []caBundle {
	return []caBundle{
		{"SSL_CERT_FILE", homefs.Private + "/ca-bundle.pem", true},
		{"NODE_EXTRA_CA_CERTS", homefs.Private + "/ca-extra.pem", false},
	}
}

// Environment returns the runner's environment, which names files that [Plan.Run] writes.
func (p Plan) Environment() proc.Environ {
	env, home := p.Env, p.Listener.Home
	if p.CAFile != "" {
		for _, bundle := range caBundles() {
			env = env.With(bundle.variable, home.Join(bundle.name))
		}
	}
	for _, hook := range hooks.JobHooks(p.Extras.JobHooksDir) {
		env = env.With(hook.Variable, home.Join(hook.Name))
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
	extra, err := trust.Load(p.CAFile)
	errs := []error{err}
	for _, bundle := range caBundles() {
		if extra == nil {
			break
		}
		base := []string{p.Env.Get(bundle.variable)}
		if bundle.replaces {
			base = append(base, trust.SystemBundles()...)
		}
		errs = append(errs, home.WriteFile(bundle.name, trust.Extend(base, extra), 0o644))
	}
	for _, hook := range hooks.JobHooks(p.Extras.JobHooksDir) {
		errs = append(errs, home.WriteFile(hook.Name, hook.Script, 0o755))
	}
	return p.unwritable(home.Path, adviceHome, errors.Join(errs...))
}

func (p Plan) updateSystemCAs(ctx context.Context) *Error {
	if !p.Extras.UpdateCAs {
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
