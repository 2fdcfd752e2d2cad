package fleet

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// runnerWith returns a running pod whose runner has these NAME=value variables. A bare NAME comes from a Secret.
func runnerWith(variables string, edits ...func(*corev1.PodSpec)) *pod {
	runner := corev1.Container{Name: "runner"}
	for variable := range strings.FieldsSeq(variables) {
		name, value, isStated := strings.Cut(variable, "=")
		runner.Env = append(runner.Env, corev1.EnvVar{Name: name, Value: value, ValueFrom: map[bool]*corev1.EnvVarSource{false: {}}[isStated]})
	}
	full := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "docker"}, runner}}, Status: corev1.PodStatus{PodIP: "fd00::7"}}
	for _, edit := range edits {
		edit(&full.Spec)
	}
	return podOf(full)
}

func TestStatusIsFollowedAtThePodsHealthPort(t *testing.T) {
	onHost := func(spec *corev1.PodSpec) { spec.HostNetwork = true }
	named := func(spec *corev1.PodSpec) {
		spec.Containers[1].Ports = []corev1.ContainerPort{{Name: "health", ContainerPort: 81}}
	}
	renamed := func(spec *corev1.PodSpec) { spec.Containers[1].Name = "ci" }
	for i, tt := range []struct {
		pod  *pod
		want string
	}{
		{runnerWith(""), "[fd00::7]:9477"},
		{runnerWith("RUNNER_INIT_HEALTH_ADDR=80", named), "[fd00::7]:80"},
		{runnerWith("RUNNER_INIT_HEALTH_ADDR=80", renamed), "[fd00::7]:80"},
		{runnerWith("RUNNER_INIT_HEALTH_ADDR", named), "[fd00::7]:81"},
		{runnerWith("RUNNER_INIT_HEALTH_ADDR=off"), ""},
		{runnerWith("", onHost), ""},
		{runnerWith("RUNNER_INIT_HEALTH_ADDR=:80", onHost), "[fd00::7]:80"},
	} {
		if tt.pod.address != tt.want {
			t.Errorf("case %d: address = %q, want %q", i, tt.pod.address, tt.want)
		}
	}
}

func TestRegistrationThatALaterPodMayNeedIsKept(t *testing.T) {
	volume := func(spec *corev1.PodSpec) {
		spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{HostPath: new(corev1.HostPathVolumeSource)}}}
	}
	envFrom := func(spec *corev1.PodSpec) { spec.Containers[1].EnvFrom = make([]corev1.EnvFromSource, 1) }
	for i, tt := range []struct {
		pod  *pod
		want bool
	}{
		{runnerWith("GITHUB_PAT"), false},
		{runnerWith("GITHUB_PAT", volume), false},
		{runnerWith("", envFrom), false},
		{runnerWith("RUNNER_INIT_DEREGISTER=true", envFrom, volume), false},
		{runnerWith("GITHUB_PAT RUNNER_INIT_DEREGISTER=No"), true},
		{runnerWith("ACCESS_TOKEN REPO_URL=https://github.com/acme/app DISABLE_AUTOMATIC_DEREGISTRATION=true"), true},
		{runnerWith("GITHUB_PAT RUNNER_INIT_DEREGISTER", volume), true},
		{runnerWith("GITHUB_PAT", envFrom, volume), true},
		{runnerWith("", volume), true},
	} {
		if tt.pod.keepsRegistration != tt.want {
			t.Errorf("case %d: keepsRegistration = %t, want %t", i, tt.pod.keepsRegistration, tt.want)
		}
	}
}
