//go:build k8s

package k8s_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// patience bounds every wait on the cluster. It allows for the kubelet's back-off on a busy machine.
	patience     = 3 * time.Minute
	pollInterval = 500 * time.Millisecond
)

type pod struct {
	Metadata struct{ Name string }
	Status   struct {
		Phase             string
		Conditions        []condition
		ContainerStatuses []containerStatus
	}
}

type condition struct{ Type, Status string }

type containerStatus struct {
	RestartCount     int
	State, LastState struct{ Terminated termination }
}

type termination struct {
	ExitCode    int
	Message     string
	ContainerID string
}

func (p pod) ready() bool {
	return slices.Contains(p.Status.Conditions, condition{"Ready", "True"})
}

func (p pod) finished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

// runner returns the status of the pod's one container, which is empty until the kubelet reports it.
func (p pod) runner() containerStatus {
	if len(p.Status.ContainerStatuses) == 0 {
		return containerStatus{}
	}
	return p.Status.ContainerStatuses[0]
}

func (c *cluster) pods() []pod {
	c.t.Helper()
	var list struct{ Items []pod }
	if err := json.Unmarshal(c.kubectl("get", "pods", "--output=json"), &list); err != nil {
		c.t.Fatal(err)
	}
	return list.Items
}

func (c *cluster) poll(what string, done func() bool) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(pollInterval) {
		if time.Now().After(deadline) {
			c.t.Fatalf("waited %v for %s", patience, what)
		}
	}
}

// awaitPod waits until the namespace has exactly one pod, and that pod matches.
func (c *cluster) awaitPod(what string, matches func(pod) bool) pod {
	c.t.Helper()
	var pods []pod
	c.poll("the pod to "+what, func() bool {
		pods = c.pods()
		return len(pods) == 1 && matches(pods[0])
	})
	return pods[0]
}

func (c *cluster) awaitReadyPod() pod {
	c.t.Helper()
	return c.awaitPod("be Ready", pod.ready)
}

func (c *cluster) awaitNoPods() {
	c.t.Helper()
	c.poll("every pod to be gone", func() bool { return len(c.pods()) == 0 })
}

// awaitState asks the supervisor for its state as an operator would.
func (c *cluster) awaitState(p pod, want string) {
	c.t.Helper()
	c.poll("the state "+want, func() bool {
		var status struct{ State string }
		if err := json.Unmarshal(c.kubectl("exec", p.Metadata.Name, "--", "runner-init", "status", "--json"), &status); err != nil {
			c.t.Fatal(err)
		}
		return status.State == want
	})
}

// wantTermination checks the exit code, and that the message starts with the reason and gives the cause.
func (c *cluster) wantTermination(got termination, code int, reason, cause string) {
	c.t.Helper()
	if got.ExitCode != code || !strings.HasPrefix(got.Message, reason+":") || !strings.Contains(got.Message, cause) {
		c.t.Errorf("the container ended with %d %q, want %d with the reason %s and %q", got.ExitCode, got.Message, code, reason, cause)
	}
}

// exits follows the namespace's pods, to see containers end that a controller deletes a moment later.
type exits struct {
	mu    sync.Mutex
	byPod map[string]termination
}

func (c *cluster) watchExits() *exits {
	c.t.Helper()
	watch := c.command(c.t.Context(), "kubectl", "get", "pods", "--watch", "--output=json")
	stream, err := watch.StdoutPipe()
	if err == nil {
		err = watch.Start()
	}
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = watch.Wait() }) // The end of the test kills it.

	e := &exits{byPod: map[string]termination{}}
	go func() {
		for changes := json.NewDecoder(stream); ; {
			var p pod
			if changes.Decode(&p) != nil {
				return
			}
			e.mu.Lock()
			// The kubelet reports a container that it never started as terminated too, but with no id.
			if _, seen := e.byPod[p.Metadata.Name]; !seen && p.runner().State.Terminated.ContainerID != "" {
				e.byPod[p.Metadata.Name] = p.runner().State.Terminated
			}
			e.mu.Unlock()
		}
	}()
	return e
}

// all returns how the runner container first ended, for each pod in which it has.
func (e *exits) all() map[string]termination {
	e.mu.Lock()
	defer e.mu.Unlock()
	return maps.Clone(e.byPod)
}
