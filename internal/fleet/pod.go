package fleet

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/runner-init/runner-init/internal/settings"
)

// pod is what the fleet keeps of a pod, which is a small part of it. It never changes once made.
type pod struct {
	// ObjectMeta has, of the labels and annotations, only the keys that the fleet writes.
	metav1.ObjectMeta
	ips []string
	// address is where its status is served. It is empty if there is none to follow.
	address string
	// runner is the status of the runner's container.
	runner corev1.ContainerStatus
	// runsOnce means that the container is not restarted after a success, and finished that it never will be.
	runsOnce, finished bool
	// keepsRegistration means that its runner is not the fleet's to remove.
	keepsRegistration bool
	// isBrokered means that it has asked the broker for a runner, or is set up to.
	isBrokered bool
}

func podOf(full *corev1.Pod) *pod {
	p := &pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: full.Namespace, Name: full.Name, UID: full.UID, ResourceVersion: full.ResourceVersion,
			CreationTimestamp: full.CreationTimestamp, DeletionTimestamp: full.DeletionTimestamp,
			Labels:      pick(full.Labels, busyLabel),
			Annotations: pick(full.Annotations, recordKey, grantKey, doNotDisrupt, safeToEvict, deletionCost, jobURL),
		},
		runsOnce: full.Spec.RestartPolicy == corev1.RestartPolicyNever || full.Spec.RestartPolicy == corev1.RestartPolicyOnFailure,
		finished: full.Status.Phase == corev1.PodSucceeded || full.Status.Phase == corev1.PodFailed,
	}
	container := runnerContainer(full.Spec.Containers)
	for _, status := range full.Status.ContainerStatuses {
		if status.Name == container.Name {
			p.runner = corev1.ContainerStatus{RestartCount: status.RestartCount, State: status.State, LastTerminationState: status.LastTerminationState}
		}
	}
	values := settingsOf(container)
	p.isBrokered = p.Annotations[grantKey] != "" || values.Sources[settings.FleetTokenFile] != ""
	p.keepsRegistration = isARCs(full) || !p.isBrokered && keepsRegistration(full.Spec, container, values)
	if p.finished || full.Status.PodIP == "" {
		return p // The addresses that a finished pod shows may be another's by now.
	}
	for _, ip := range full.Status.PodIPs {
		p.ips = append(p.ips, ip.IP)
	}
	if port := healthPort(full.Spec, container, values); port != "" {
		p.address = net.JoinHostPort(full.Status.PodIP, port)
	}
	return p
}

func pick(all map[string]string, keys ...string) map[string]string {
	picked := make(map[string]string)
	for _, key := range keys {
		if value, ok := all[key]; ok {
			picked[key] = value
		}
	}
	return picked
}

func (p *pod) isOlderThan(other *pod) bool {
	order, err := resourceversion.CompareResourceVersion(p.ResourceVersion, other.ResourceVersion)
	return err == nil && order < 0
}

// runnerContainer returns the container named runner, or else the first that has a runner's settings, or else the first.
func runnerContainer(containers []corev1.Container) corev1.Container {
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == "runner" })
	if i < 0 {
		i = slices.IndexFunc(containers, func(c corev1.Container) bool { return len(settingsOf(c).Sources) > 0 })
	}
	return containers[max(i, 0)]
}

// settingsOf reads a container's variables as runner-init will. One from a
// Secret or a ConfigMap counts as given, with a value that is at fault.
func settingsOf(container corev1.Container) settings.Values {
	var environ []string
	for _, variable := range container.Env {
		value := variable.Value
		if variable.ValueFrom != nil {
			value = "$(UNKNOWN)"
		}
		environ = append(environ, variable.Name+"="+value)
	}
	return settings.Load(environ)
}

// states reports whether the pod's spec itself gives a setting's value.
func states(values settings.Values, name settings.Name) bool {
	return values.Sources[name] != "" && !slices.ContainsFunc(values.Faults, func(f settings.Fault) bool { return f.Setting == name })
}

// healthPort returns the port of the status, or "" if the pod has none.
func healthPort(spec corev1.PodSpec, container corev1.Container, values settings.Values) string {
	_, port, _ := net.SplitHostPort(values.HealthAddr)
	if states(values, settings.HealthAddr) {
		return port
	}
	for _, declared := range container.Ports {
		if declared.Name == "health" {
			return strconv.Itoa(int(declared.ContainerPort))
		}
	}
	if spec.HostNetwork {
		return "" // The default port may be that of another runner on the node.
	}
	return port
}

// isARCs reports whether a controller of ARC, old or new, looks after the pod's registration.
func isARCs(full *corev1.Pod) bool {
	owned := slices.ContainsFunc(full.OwnerReferences, func(owner metav1.OwnerReference) bool {
		return strings.HasPrefix(owner.APIVersion, "actions.github.com/") || strings.HasPrefix(owner.APIVersion, "actions.summerwind.dev/")
	})
	// A StatefulSet owns the pods of a RunnerSet.
	return owned || cmp.Or(full.Labels["runnerset-name"], full.Labels["actions.github.com/scale-set-name"]) != ""
}

// keepsRegistration reports whether a later pod may need this one's registration.
// Where the spec does not tell, that is so for a pod with a volume that outlives it.
func keepsRegistration(spec corev1.PodSpec, container corev1.Container, values settings.Values) bool {
	from := values.Sources
	hasCredentials := cmp.Or(from[settings.JITConfig], from[settings.AppKey], from[settings.PAT], from[settings.Token]) != ""
	mayBeSetElsewhere := len(container.EnvFrom) > 0 || from[settings.Deregister] != ""
	switch {
	case !values.Deregister:
		return true
	case states(values, settings.Deregister), hasCredentials && !mayBeSetElsewhere:
		return false
	}
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.EmptyDir == nil && v.Ephemeral == nil && v.Secret == nil && v.ConfigMap == nil && v.Projected == nil && v.DownwardAPI == nil
	})
}
