package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/runner-init/runner-init/internal/github"
	"github.com/runner-init/runner-init/internal/sleep"
)

const versionsEvery = 5 * time.Second

var versionNumber = regexp.MustCompile(`^\d{1,3}\.\d{1,4}\.\d{1,3}$`)

// deprecation is what is known of one runner version.
type deprecation struct {
	// date is zero while none is known.
	date            time.Time
	askAt, warnedAt time.Time
}

// watchVersions asks GitHub daily about each version that a pod runs.
func (t *term) watchVersions(ctx context.Context) {
	defer t.metrics.deprecations.Reset()
	known := make(map[string]*deprecation)
	// A forged status can name a new version at every look.
	asks := rate.NewLimiter(rate.Every(2*time.Minute), 10)
	for pause := time.Second; sleep.For(ctx, pause); pause = versionsEvery {
		inUse := t.podsByVersion()
		for version, d := range known {
			if inUse[version] == nil && time.Now().After(d.askAt) {
				delete(known, version)
				t.metrics.deprecations.DeleteLabelValues(version)
			}
		}
		mostUsedFirst := func(a, b string) int { return cmp.Or(len(inUse[b])-len(inUse[a]), strings.Compare(a, b)) }
		for _, version := range slices.SortedFunc(maps.Keys(inUse), mostUsedFirst) {
			d := cmp.Or(known[version], new(deprecation))
			if time.Now().After(d.askAt) && asks.Allow() {
				known[version] = d
				t.askAbout(ctx, version, d)
			}
			t.warnOf(version, d, inUse[version])
		}
	}
}

func (t *term) podsByVersion() map[string][]*pod {
	pods := make(map[string][]*pod)
	views, _ := t.views()
	for _, v := range views {
		if versionNumber.MatchString(v.version) {
			pods[v.version] = append(pods[v.version], v.pod)
		}
	}
	return pods
}

func (t *term) askAbout(ctx context.Context, version string, d *deprecation) {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	d.askAt = time.Now().Add(github.DeprecationEvery)
	answer, err := t.github.Deprecation(ctx, version)
	switch {
	case github.Detail(err).CanPass():
		d.askAt = time.Now().Add(10 * time.Minute)
	case err != nil: // Not every server has the call, and not every token may make it.
	case answer.Runtime.IsZero():
		d.date = time.Time{}
		t.metrics.deprecations.DeleteLabelValues(version)
	default:
		d.date = answer.Runtime
		t.metrics.deprecations.WithLabelValues(version).Set(float64(d.date.Unix()))
	}
}

// warnOf keeps one Event in view for a version that is about to be refused.
func (t *term) warnOf(version string, d *deprecation, pods []*pod) {
	hour := time.Now().Truncate(maxAge)
	if d.date.IsZero() || time.Until(d.date) > github.DeprecationNotice || d.warnedAt.Equal(hour) {
		return
	}
	d.warnedAt = hour
	message := fmt.Sprintf("GitHub refuses runner %s from %s on. Use an image with a current runner. Pods that run it: %d.", version, d.date.Format(time.DateOnly), len(pods))
	t.log.Warn(message)
	t.recordEvent(slices.MinFunc(pods, func(a, b *pod) int { return strings.Compare(a.Name, b.Name) }), "VersionDeprecation", momentOf(hour), message)
}
