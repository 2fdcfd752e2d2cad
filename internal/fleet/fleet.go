package fleet

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"github.com/runner-init/runner-init/health"
	"github.com/runner-init/runner-init/internal/buildinfo"
	"github.com/runner-init/runner-init/internal/settings"
)

// component is the fleet's name in Events, logs and requests, and that of its Lease.
const component = "runner-fleet"

// fleet is one replica.
type fleet struct {
	*config
	metrics *metrics
	ghosts  *ghosts
	lease   *lease

	mu sync.Mutex
	// pods are those that match the selector, and byIP those of them that have an address.
	pods map[types.UID]*pod
	byIP map[string][]*pod
	// term is nil on a replica that stands by.
	term *term
}

func newFleet(c *config) *fleet {
	f := &fleet{config: c, lease: newLease(c.cluster, c.log), pods: make(map[types.UID]*pod), byIP: make(map[string][]*pod)}
	f.metrics = newMetrics(f.views)
	f.ghosts = newGhosts(c, f.metrics)
	return f
}

// run serves until ctx ends.
func (f *fleet) run(ctx context.Context) error {
	f.log.Info("starting", "version", buildinfo.Version(), "namespace", f.cluster.namespace, "selector", f.Selector, "url", f.target.String())
	for _, warning := range f.Warnings {
		f.log.Warn(warning)
	}
	watch := f.newWatch()
	for _, server := range []struct {
		setting settings.Name
		address string
		handler http.Handler
		tls     *tls.Config
	}{
		{settings.FleetAddr, f.Addr, f.healthHandler(watch.HasSynced), nil},
		{settings.FleetAPIAddr, f.APIAddr, f.apiHandler(), f.tls},
	} {
		if server.address == "" {
			continue
		}
		listener, err := net.Listen("tcp", server.address)
		if err != nil {
			return fmt.Errorf("cannot serve on %s: %w; set it to a free address", server.setting, err)
		}
		f.log.Info("serving", "setting", server.setting, "addr", listener.Addr().String())
		if server.setting == settings.FleetAPIAddr {
			f.lease.address = f.cluster.addressOf(listener)
		}
		defer f.serve(listener, server.handler, server.tls)()
	}

	go watch.RunWithContext(ctx) // It has nothing to finish, and may be in a long pause between tries.
	if cache.WaitForCacheSync(ctx.Done(), watch.HasSynced) {
		f.lease.campaign(ctx, f.lead)
	}
	f.log.Info("stopped")
	return nil
}

func (f *fleet) newWatch() cache.Controller {
	_, watch := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: new(corev1.Pod),
		ListerWatcher: cache.NewFilteredListWatchFromClient(f.cluster.core, "pods", f.cluster.namespace, func(options *metav1.ListOptions) {
			options.LabelSelector = f.Selector
		}),
		Transform: func(object any) (any, error) {
			if full, ok := object.(*corev1.Pod); ok {
				return podOf(full), nil
			}
			return object, nil
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: func(object any) { f.onPod(object.(*pod)) },
			UpdateFunc: func(before, after any) {
				if before.(*pod).UID != after.(*pod).UID {
					f.onDeparture(before.(*pod)) // It was replaced while the watch was down.
				}
				f.onPod(after.(*pod))
			},
			DeleteFunc: func(object any) {
				if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
					object = missed.Obj
				}
				f.onDeparture(object.(*pod))
			},
		},
	})
	return watch
}

func (f *fleet) onPod(p *pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forget(p.UID)
	f.pods[p.UID] = p
	for _, ip := range p.ips {
		f.byIP[ip] = append(f.byIP[ip], p)
	}
	if f.term == nil {
		return
	} else if t := f.term.trackers[p.UID]; t != nil {
		t.update(p)
	} else {
		f.term.track(p)
	}
}

func (f *fleet) onDeparture(p *pod) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.forget(p.UID)
	if f.term != nil {
		t := f.term.trackers[p.UID]
		delete(f.term.trackers, p.UID)
		t.update(p)
		close(t.updates)
		return
	}
	// The leader may die before it has removed this pod's runner.
	h := historyOf(p, silent{})
	if h.onPod(p, time.Now()); h.mayLeaveGhost(p) {
		f.ghosts.suspect(p)
	}
}

// forget needs the lock.
func (f *fleet) forget(uid types.UID) {
	if old := f.pods[uid]; old != nil {
		for _, ip := range old.ips {
			if f.byIP[ip] = slices.DeleteFunc(f.byIP[ip], func(p *pod) bool { return p == old }); len(f.byIP[ip]) == 0 {
				delete(f.byIP, ip)
			}
		}
		delete(f.pods, uid)
	}
}

// podAt returns the pod that has an IP, or nil if none has or several have.
func (f *fleet) podAt(ip string) *pod {
	f.mu.Lock()
	defer f.mu.Unlock()
	if pods := f.byIP[ip]; len(pods) == 1 {
		return pods[0]
	}
	return nil
}

// viewOf returns what the leader knows of a pod.
func (f *fleet) viewOf(uid types.UID) view {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.term == nil || f.term.trackers[uid] == nil {
		return view{}
	}
	return *f.term.trackers[uid].view.Load()
}

func (f *fleet) isLeading() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.term != nil
}

// views returns the runner pods, which only the leader knows.
func (f *fleet) views() (views []view, isLeading bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.term == nil {
		return nil, false
	}
	for _, t := range f.term.trackers {
		if v := t.view.Load(); v.state != "" {
			views = append(views, *v)
		}
	}
	return views, true
}

// silent is the [reporter] of a replica that stands by.
type silent struct{}

func (silent) becameReady(time.Duration)   {}
func (silent) jobEnded(health.Job)         {}
func (silent) exited(exit, moment, string) {}
