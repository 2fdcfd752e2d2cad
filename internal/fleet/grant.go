package fleet

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/runner-init/runner-init/internal/fleetapi"
	"github.com/runner-init/runner-init/internal/github"
	"github.com/runner-init/runner-init/internal/runner/identity"
	"github.com/runner-init/runner-init/internal/sleep"
)

const (
	// grantKey is the annotation that holds a pod's [grant].
	grantKey = "runner-init.github.io/grant"
	// replaceLimit is how long a config can count as lost. A runner that died in
	// a job looks as unused as a new one, but only after being busy for twice as long.
	replaceLimit = 5 * time.Minute
	// maxName is GitHub's limit for the name of a runner.
	maxName = 64
)

// grant records the latest config of a pod. It is written before the config is
// sent, so a runner that no grant names has keys that nobody holds.
type grant struct {
	// ID is the runner's. Without one, the pod may have a config.
	ID int64 `json:"id,omitempty"`
	// Restarts is the container's restart count, as the pod's status had it.
	Restarts int32 `json:"restarts"`
	// Asked is the time of the request by the node's clock, and At by the fleet's.
	Asked moment `json:"asked"`
	At    moment `json:"at"`
}

func grantOf(p *pod) (g grant) {
	_ = json.Unmarshal([]byte(p.Annotations[grantKey]), &g) // Most pods have none.
	return g
}

// isOfThisStart reports whether the pod's present container has been given the config. A
// higher restart count alone does not rule that out: it may have been published late.
func (g grant) isOfThisStart(p *pod) bool {
	running := p.runner.State.Running
	return g.ID != 0 && (running == nil || p.runner.RestartCount <= g.Restarts || momentOf(running.StartedAt.Time) <= g.Asked)
}

var (
	errAlreadyGranted = fleetapi.Refuse(fleetapi.AlreadyGranted, "this start of the container has had its config, or the kubelet has yet to publish a new start")
	errPodsQuota      = fleetapi.Refuse(fleetapi.RateLimited, "the pod has used up its share of the calls to GitHub")
)

// describe says what a pod would get.
func (b *broker) describe(_ context.Context, c *call) (fleetapi.Grant, error) {
	if len(c.pod.Name) > maxName {
		return fleetapi.Grant{}, fleetapi.Refuse(fleetapi.WrongPod, "the pod's name is longer than the %d characters that GitHub allows a runner", maxName)
	}
	return fleetapi.Grant{URL: b.target.String(), Name: c.pod.Name, Labels: b.labelsFor(c.request.Arch), Group: b.Group}, nil
}

func (b *broker) register(ctx context.Context, c *call) (fleetapi.Grant, error) {
	answer, err := b.describe(ctx, c)
	earlier := grantOf(c.pod)
	switch {
	case err != nil:
		return answer, err
	case c.pod.DeletionTimestamp != nil:
		// Not final, so that the pod ends by its SIGTERM, and not as a failure.
		return answer, fleetapi.Refuse(fleetapi.Unavailable, "the pod is being deleted")
	case c.pod.runner.State.Running == nil:
		return answer, fleetapi.Refuse(fleetapi.StatusBehind, "the kubelet has yet to publish the container's start")
	case earlier.isOfThisStart(c.pod):
		c.place.leave()
		err = b.revokeUnused(ctx, c, earlier)
	}
	if err == nil {
		err = b.awaitTurn(ctx, c)
	}
	if err != nil {
		return answer, err
	}

	// A call that is dropped in flight may still make a runner, so this goes on if the pod hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*callLimit)
	defer cancel()
	config, err := b.generate(ctx, c, github.JITRunner{Name: answer.Name, Group: answer.Group, Labels: answer.Labels, WorkFolder: c.request.WorkFolder})
	if err != nil {
		return answer, err
	}
	_, runner, err := identity.DecodeJIT(config)
	if err != nil {
		return answer, fmt.Errorf("the config that GitHub made is unusable: %w", err)
	}
	err = b.record(ctx, c, grant{runner.ID, c.pod.runner.RestartCount, momentOf(c.request.Time), momentOf(time.Now())})
	if errors.Is(err, errAlreadyGranted) {
		// After any other error the record may have been written. The next request, or the pod's end, then removes the runner.
		err = errors.Join(err, b.github.DeleteRunner(ctx, runner.ID))
	} else if err == nil {
		answer.Config = config
	}
	return answer, err
}

// revokeUnused takes back a config whose runner has never come online, as after a lost reply.
func (b *broker) revokeUnused(ctx context.Context, c *call, g grant) error {
	// A job cannot unsay these: they were known before it ran.
	seen := recorded(c.pod)
	wasOnline := momentOf(b.viewOf(c.pod.UID).onlineAt) >= g.At || max(seen.Open, seen.Job) >= g.Asked
	if wasOnline || momentOf(time.Now().Add(-replaceLimit)) > g.At {
		return errAlreadyGranted
	} else if !c.calls.Allow() {
		return errPodsQuota
	}
	ctx, cancel := context.WithTimeout(ctx, 2*callLimit)
	defer cancel()
	// A runner that has done its job is no longer there.
	if runner, err := b.github.FindRunner(ctx, c.pod.Name); err != nil {
		return err
	} else if runner.GetID() != g.ID || !github.IsAtRest(runner) {
		return errAlreadyGranted
	}
	g.ID = 0
	return b.record(ctx, c, g)
}

// awaitTurn holds a request until earlier ones have their turns, and GitHub's limit on writes has room for it.
func (b *broker) awaitTurn(ctx context.Context, c *call) error {
	if c.turn.IsZero() {
		if !c.place.awaitFront(ctx) {
			return errCallerLeft
		} else if err := b.github.CheckLimit(); err != nil {
			return err
		} else if !c.calls.Allow() {
			return errPodsQuota
		}
		c.turn = b.registrations.nextTurn()
	}
	c.place.leave()
	if !sleep.Until(ctx, c.turn) {
		return errCallerLeft
	}
	c.turn = time.Time{}
	return nil
}

// generate makes the pod's runner. Names are unique, so an earlier one has to be removed first.
func (b *broker) generate(ctx context.Context, c *call, runner github.JITRunner) (config string, err error) {
	if config, err = b.github.GenerateJITConfig(ctx, runner, callLimit); !github.Detail(err).NameTaken {
		return config, err
	}
	errTaken := fleetapi.Refuse(fleetapi.NameTaken, "GitHub still shows a runner named %s as online or busy, which after a death in a job lasts up to 15 minutes", runner.Name)
	if err := b.removeByName(ctx, c); github.Detail(err).Kind == github.Busy {
		return "", errTaken
	} else if err != nil {
		return "", err
	} else if turn, ok := b.registrations.turnBy(time.Now().Add(callLimit / 2)); !ok || !sleep.Until(ctx, turn) {
		return "", fleetapi.Refuse(fleetapi.RateLimited, "the pod's earlier runner is removed, and the queue for GitHub is long")
	}
	if config, err = b.github.GenerateJITConfig(ctx, runner, callLimit); github.Detail(err).NameTaken {
		return "", errTaken
	}
	return config, err
}

// record replaces the grant that the call has seen, or returns errAlreadyGranted if the pod has another or has gone.
func (b *broker) record(ctx context.Context, c *call, g grant) error {
	encoded, _ := json.Marshal(g) // Numbers always encode.
	for p := c.pod; ; {
		full, err := b.cluster.patchPod(ctx, p.Name, metadataPatch{
			UID: p.UID, ResourceVersion: p.ResourceVersion, Annotations: map[string]*string{grantKey: new(string(encoded))},
		})
		if err == nil {
			c.pod = podOf(full)
			return nil
		} else if apierrors.IsConflict(err) { // The kubelet writes to a starting pod too.
			full, err = b.cluster.getPod(ctx, p.Name)
		}
		if apierrors.IsNotFound(err) || err == nil && (full.UID != p.UID || full.Annotations[grantKey] != p.Annotations[grantKey]) {
			return errAlreadyGranted
		} else if err != nil {
			return fmt.Errorf("cannot record the grant: %w", err)
		}
		p = podOf(full)
	}
}

// remove leaves the grant as it is, so it makes way for no other config.
func (b *broker) remove(ctx context.Context, c *call) (none fleetapi.Grant, _ error) {
	if !c.calls.Allow() {
		return none, errPodsQuota
	}
	ctx, cancel := context.WithTimeout(ctx, 2*callLimit)
	defer cancel()
	if g := grantOf(c.pod); g.isOfThisStart(c.pod) {
		return none, b.deleteRunner(ctx, g.ID)
	}
	return none, b.removeByName(ctx, c)
}

// removeByName removes the runner that has the pod's name, unless it is alive and no grant names it.
func (b *broker) removeByName(ctx context.Context, c *call) error {
	runner, err := b.github.FindRunner(ctx, c.pod.Name)
	if runner == nil || runner.GetID() != grantOf(c.pod).ID && !github.IsAtRest(runner) {
		return err
	}
	return b.deleteRunner(ctx, runner.GetID())
}

func (b *broker) deleteRunner(ctx context.Context, id int64) error {
	// A stop cannot wait long. What it leaves is removed as a ghost.
	if turn, ok := b.removals.turnBy(time.Now().Add(callLimit / 2)); !ok || !sleep.Until(ctx, turn) {
		return fleetapi.Refuse(fleetapi.RateLimited, "the fleet is at GitHub's limit on removals")
	}
	return b.github.DeleteRunner(ctx, id)
}
