package registration

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// Finding is the result of one step of [Registrar.Check].
type Finding struct {
	// Subject is what was checked, such as "network" or "permissions".
	Subject string
	// Detail says what was found, unless there is an Err.
	Detail string
	Err    *Error
	// Warning means that the runner would start in spite of Err.
	Warning bool
}

// Check finds out whether [Registrar.Register] would succeed. It registers
// nothing and tries each call once, and stops at a fault that hides the rest.
func (r *Registrar) Check(ctx context.Context) []Finding {
	ctx, cancel := context.WithTimeout(ctx, r.config.AttemptTimeout)
	defer cancel()
	if err := r.lock(ctx); err != nil {
		return []Finding{{Subject: "registration", Err: detail(err)}}
	}
	defer r.unlock()
	return r.provider.check(ctx)
}

const reuseDetail = "runner %s (id %d) will be reused"

// checkHome says whether the home's registration will be reused, and adds the
// findings of calls. Those only warn if it will, since that takes no call.
func (r *Registrar) checkHome(calls func(found existing, reused bool) []Finding) []Finding {
	found := r.findExisting()
	runner, reused := r.provider.accept(found)
	findings := []Finding{finding("registration", nil, "a new one will be made")}
	if reused {
		findings[0].Detail = fmt.Sprintf(reuseDetail, runner.Name, runner.ID)
	}
	for _, f := range calls(found, reused) {
		f.Warning = f.Warning || reused && f.Err != nil && f.Err.Kind != Deprecated || refusesCredentials(f.Err) && r.canFallBackOn(found)
		findings = append(findings, f)
	}
	return findings
}

func finding(subject string, err error, format string, args ...any) Finding {
	if err != nil {
		return Finding{Subject: subject, Err: detail(err)}
	}
	return Finding{Subject: subject, Detail: fmt.Sprintf(format, args...)}
}

func noCalls() []Finding {
	const detail = "not checked, since registering takes no call"
	return []Finding{{Subject: "network", Detail: detail}, {Subject: "credentials", Detail: detail}, {Subject: "permissions", Detail: detail}}
}

// accessFindings tells from the outcome of one call, which needs all that
// registering needs, how far it got.
func (r *Registrar) accessFindings(err error) []Finding {
	findings := []Finding{
		finding("network", nil, "%s answers", r.client.Host()),
		finding("credentials", nil, "GitHub accepts the %s", r.config.Credentials.Kind()),
		finding("permissions", nil, "it may register runners for %v", r.config.Target),
	}
	switch e := detail(err); {
	case err == nil:
		return findings
	case e.Input == InputCredentials && e.Status == 0:
		return []Finding{{Subject: "credentials", Err: e}}
	case e.Status == 0 || e.canPass():
		return []Finding{{Subject: "network", Err: e}}
	case e.Status == http.StatusUnauthorized || !r.config.Credentials.Abilities().Replace: // A registration token has no permissions.
		return append(findings[:1], Finding{Subject: "credentials", Err: e})
	default:
		return append(findings[:2], Finding{Subject: "permissions", Err: e})
	}
}

func (p *apiProvider) check(ctx context.Context) []Finding {
	return p.checkHome(func(found existing, reused bool) []Finding {
		_, err := p.client.RegistrationToken(ctx)
		findings := p.accessFindings(err)
		if err != nil {
			return findings
		}
		if group := p.config.Group; group != "" {
			_, err := p.client.GroupID(ctx, group)
			findings = append(findings, finding("group", err, "%s exists", group))
		}
		if p.config.Name != "" && !reused {
			findings = append(findings, p.checkName(ctx, found.settings.ID))
		}
		return append(findings, p.checkVersion(ctx, reused)...)
	})
}

func (p *apiProvider) checkName(ctx context.Context, ownID int64) Finding {
	holder, err := p.client.FindRunner(ctx, p.name)
	if holder == nil {
		return finding("name", err, "%s is free", p.name)
	}
	if holder.GetStatus() != offline && holder.GetID() != ownID {
		err = p.nameIsTaken("is online")
	}
	return finding("name", err, "%s is taken by an earlier runner, which will be removed", p.name)
}

// checkVersion says nothing where it cannot know: not every server has the call.
func (p *apiProvider) checkVersion(ctx context.Context, reused bool) []Finding {
	version, err := p.listener.Version(ctx)
	if err != nil {
		return nil
	}
	ends, err := p.client.Deprecation(ctx, version)
	if err != nil {
		return nil
	}
	end, refusal := ends.Runtime, "refuses"
	if !reused && !ends.Registration.IsZero() && (end.IsZero() || ends.Registration.Before(end)) {
		end, refusal = ends.Registration, "refuses to register"
	}
	if end.IsZero() {
		return []Finding{finding("version", nil, "GitHub has announced no end for runner %s", version)}
	}
	return []Finding{{Subject: "version", Warning: end.After(p.client.ServerTime()), Err: &Error{
		Kind:   Deprecated,
		Err:    fmt.Errorf("GitHub %s runner %s from %s on", refusal, version, end.Format(time.DateOnly)),
		Advice: adviceDeprecated,
	}}}
}
