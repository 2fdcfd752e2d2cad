package supervisor

import (
	"context"
	"io"

	"github.com/runner-init/runner-init/internal/cli"
)

// check is the dry run. It returns the failure that a run would meet first, or nil.
func (s *Supervisor) check(ctx context.Context, out io.Writer) *Error {
	var first *Error
	report := func(subject, detail string, err error, tolerable bool) {
		failure := s.config.explain(err)
		switch {
		case failure == nil:
			cli.PrintCheck(out, cli.Passed, subject, detail)
		case tolerable:
			cli.PrintCheck(out, cli.Warned, subject, failure.Err.Error()+". "+failure.Advice+".")
		default:
			cli.PrintCheck(out, cli.Failed, subject, failure.Err.Error()+". "+failure.Advice+".")
			if first == nil {
				first = s.errorFor(*failure)
			}
		}
	}

	report("settings", "all are valid", nil, false)
	for _, warning := range s.config.warnings(s.plan.Listener.Home.Owner) {
		cli.PrintCheck(out, cli.Warned, "settings", warning)
	}
	for _, f := range s.plan.Check(ctx) {
		if f.Problem == nil {
			report(f.Subject, f.Detail, nil, false)
		} else {
			report(f.Subject, "", f.Problem, f.Problem.Tolerable)
		}
	}
	for _, f := range s.registrar.Check(ctx) {
		if f.Err == nil {
			report(f.Subject, f.Detail, nil, false)
		} else {
			report(f.Subject, "", f.Err, f.Warning)
		}
	}
	return first
}
