package registration

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/runner-init/runner-init/internal/runner/identity"
)

// origin is how we know of a runner, which decides how far that can be trusted.
type origin int

const (
	// originMade is a runner whose id GitHub gave us.
	originMade origin = iota
	// originReused is the runner that the files named at the start, and that we now run.
	originReused
	// originInherited is one that they named, and that we have replaced.
	originInherited
	// originUnanswered is a name under which a call without a reply may have made a runner.
	originUnanswered
)

// claim is a runner that is ours to remove.
type claim struct {
	id        int64
	name      string
	origin    origin
	ephemeral bool
}

// ledger keeps track of every runner that a registrar answers for. It lives in
// memory, since a job can rewrite the files.
type ledger struct {
	// current is the registration in use.
	current *claim
	// inherited was in the home at the start. It is not to be touched until it has a replacement.
	inherited *claim
	strays    []claim
	// latestID outlives its claim, so that the runner is known if it turns up as a name's holder.
	latestID int64
	// cutOffAt is when we last hung up on a call that makes a runner. GitHub may go on with it.
	cutOffAt time.Time
}

func claimOf(s identity.Settings, how origin) *claim {
	return &claim{id: s.ID, name: s.Name, origin: how, ephemeral: s.Ephemeral}
}

func (l *ledger) adopt(s identity.Settings) {
	l.current, l.inherited, l.latestID = claimOf(s, originReused), nil, s.ID
}

func (l *ledger) inherit(s identity.Settings) {
	l.inherited, l.latestID = claimOf(s, originInherited), s.ID
}

// release remembers a persistent registration, so that no search by name takes it for a stray.
func (l *ledger) release() {
	if l.current != nil && !l.current.ephemeral {
		l.inherited = &claim{id: l.current.id, name: l.current.name, origin: originInherited}
	}
	l.current = nil
}

// made records a new registration, which makes strays of those before it.
func (l *ledger) made(s identity.Settings) {
	for _, earlier := range []*claim{l.current, l.inherited} {
		if earlier != nil {
			l.stray(*earlier)
		}
	}
	l.current, l.inherited, l.latestID = claimOf(s, originMade), nil, s.ID
	// Names are unique, so whatever had this one is gone.
	l.strays = slices.DeleteFunc(l.strays, func(c claim) bool { return strings.EqualFold(c.name, s.Name) })
}

func unanswered(name string) claim { return claim{name: name, origin: originUnanswered} }

// mayHaveMade records a call under ctx that may have made a runner without saying so.
func (l *ledger) mayHaveMade(ctx context.Context, name string) {
	l.stray(unanswered(name))
	if deadline, _ := ctx.Deadline(); ctx.Err() != nil || time.Now().After(deadline) {
		l.cutOffAt = time.Now()
	}
}

// isClear reports whether no runner of ours can be on GitHub, or still get there.
func (l *ledger) isClear() bool {
	return l.current == nil && len(l.strays) == 0 && time.Since(l.cutOffAt) > requestLimit
}

func (l *ledger) forget(stray claim) {
	l.strays = slices.DeleteFunc(l.strays, func(c claim) bool { return c == stray })
}

func (l *ledger) stray(c claim) {
	if !slices.Contains(l.strays, c) {
		l.strays = append(l.strays, c)
	}
}

func (l *ledger) owns(id int64) bool {
	return id != 0 && (id == l.latestID || slices.ContainsFunc(l.strays, func(c claim) bool { return c.id == id }))
}

// removed forgets a runner that no longer exists.
func (l *ledger) removed(id int64) {
	if l.current != nil && l.current.id == id {
		l.current = nil
	}
	if l.inherited != nil && l.inherited.id == id {
		l.inherited = nil
	}
	l.strays = slices.DeleteFunc(l.strays, func(c claim) bool { return c.id == id })
}
