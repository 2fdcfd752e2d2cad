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
	defer r.lock()()
	ctx, cancel := context.WithTimeout(ctx, r.config.AttemptTimeout)
	defer cancel()

	kind := r.config.Credentials.kind
	if kind == JITCredentials {
		_, settings, err := r.decodeSupplied(ctx)
		return withoutCalls(finding("registration", err, "the JIT config is for runner %s (id %d)", settings.Name, settings.ID))
	}
	found := r.findExisting()
	runner, reused, err := r.judge(found)
	first := finding("registration", nil, "a new one will be made")
	if reused || err != nil {
		first = finding("registration", err, "runner %s (id %d) will be reused", runner.Name, runner.ID)
	}
	if kind == NoCredentials {
		return withoutCalls(first)
	}

	findings := r.checkAccess(ctx)
	if findings[len(findings)-1].Err == nil && kind.CanUseAPI() {
		if r.config.Group != "" {
			findings = append(findings, finding("group", r.resolveGroup(ctx), "%s exists", r.config.Group))
		}
		if r.config.Name != "" && !reused {
			findings = append(findings, r.checkName(ctx, found.settings.ID))
		}
		findings = append(findings, r.checkVersion(ctx)...)
	}
	// A registration that is reused needs no call.
	for i, f := range findings {
		findings[i].Warning = f.Warning || reused && f.Err != nil && f.Err.Kind != Deprecated
	}
	return append([]Finding{first}, findings...)
}

func finding(subject string, err error, format string, args ...any) Finding {
	if err != nil {
		return Finding{Subject: subject, Err: detail(err)}
	}
	return Finding{Subject: subject, Detail: fmt.Sprintf(format, args...)}
}

func withoutCalls(first Finding) []Finding {
	findings := []Finding{first}
	for _, subject := range accessSubjects() {
		findings = append(findings, Finding{Subject: subject, Detail: "not checked, since registering takes no call"})
	}
	return findings
}

func accessSubjects() []string { return []string{"network", "credentials", "permissions"} }

// checkAccess makes one call that needs all that registering needs, and tells
// from its failure how far it got.
func (r *Registrar) checkAccess(ctx context.Context) []Finding {
	kind, subjects := r.config.Credentials.kind, accessSubjects()
	token, err := r.registrationToken(ctx)
	if err == nil && kind == TokenCredentials {
		// This is the first call of "configure". It only exchanges the token.
		_, err = send[struct{}](ctx, r.client, "RemoteAuth", token, request{
			method: http.MethodPost, path: "actions/runner-registration", role: roleToken,
			body: map[string]string{"url": r.config.Target.String(), "runner_event": "register"},
		})
	}
	findings := []Finding{
		finding(subjects[0], nil, "%s answers", r.client.base.Host),
		finding(subjects[1], nil, "GitHub accepts the %s", kind),
		finding(subjects[2], nil, "it may register runners for %v", r.config.Target),
	}
	switch e := detail(err); {
	case err == nil:
		return findings
	case e.Input == InputCredentials && e.Status == 0:
		return []Finding{{Subject: subjects[1], Err: e}}
	case e.Status == 0 || e.canPass():
		return []Finding{{Subject: subjects[0], Err: e}}
	case e.Status == http.StatusUnauthorized || kind == TokenCredentials:
		return append(findings[:1], Finding{Subject: subjects[1], Err: e})
	default:
		return append(findings[:2], Finding{Subject: subjects[2], Err: e})
	}
}

func (r *Registrar) checkName(ctx context.Context, ownID int64) Finding {
	holder, err := r.client.findRunner(ctx, r.name)
	if holder == nil {
		return finding("name", err, "%s is free", r.name)
	}
	if !isOffline(holder) && holder.GetID() != ownID {
		err = r.nameIsTaken("is online")
	}
	return finding("name", err, "%s is taken by an earlier runner, which will be removed", r.name)
}

// checkVersion says nothing where it cannot know: not every server has the call.
func (r *Registrar) checkVersion(ctx context.Context) []Finding {
	version, err := r.listener.Version(ctx)
	if err != nil {
		return nil
	}
	got, err := call[struct {
		End time.Time `json:"runtime_deprecates_at"`
	}](ctx, r.client, r.client.about(http.MethodGet, "/actions/runners/deprecations/"+version))
	if err != nil {
		return nil
	}
	end := got.body.End
	if end.IsZero() {
		return []Finding{finding("version", nil, "GitHub has announced no end for runner %s", version)}
	}
	return []Finding{{Subject: "version", Warning: end.After(r.client.serverTime()), Err: &Error{
		Kind:   Deprecated,
		Err:    fmt.Errorf("GitHub refuses runner %s from %s on", version, end.Format(time.DateOnly)),
		Advice: adviceDeprecated,
	}}}
}
