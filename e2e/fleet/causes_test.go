//go:build linux

package fleet_test

import (
	"net/http"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/kube"
)

func TestEachFailureIsKeptOnceThoughItsPodIsDeleted(t *testing.T) {
	r := newRig(t)
	f := r.lead(nil)

	// Under ARC, this reason has the exit code 0.
	r.addPuppet("followed").Exit(0, "registration_lost", "the runner was removed.")
	f.awaitMetric(1, "exits_total")
	r.terminate("followed", 0, "Completed", "registration_lost: the runner was removed.")

	r.addServer("missed", http.NotFoundHandler())
	r.terminate("missed", 12, "Error", "registration_rejected: Bad credentials. Give a valid token.")

	killed := r.addPuppet("killed")
	killed.StartJob(jobURL)
	r.awaitMarks("killed", busy)
	killed.kill()
	r.terminate("killed", 137, "OOMKilled", "job_completed: a job wrote this")

	full := r.addPuppet("full")
	full.StartJob(jobURL)
	full.EndJob("failed", "disk_full")

	wantEvents := map[string]int{"followed": 1, "missed": 1, "killed": 2, "full": 1}
	for name := range wantEvents {
		r.kube.Delete(name)
	}
	r.awaitEvent("followed", "RegistrationLost", "the runner was removed")
	r.awaitEvent("missed", "RegistrationRejected", "Bad credentials. Give a valid token.")
	r.awaitEvent("killed", "KilledInJob", "OOMKilled", jobURL)
	r.awaitEvent("killed", "OutOfMemory", jobURL)
	r.awaitEvent("full", "DiskFull", jobURL)
	f.awaitMetric(0, "pods")
	f.wantMetric(3, "exits_total")
	f.wantMetric(1, "jobs_total", `result="interrupted"`, `cause="out_of_memory"`)
	f.wantMetric(1, "jobs_total", `result="failed"`, `cause="disk_full"`)
	f.wantMetric(0.75, "job_memory_limit_ratio_sum")
	f.stop()
	for name, want := range wantEvents {
		if got := r.kube.Events(name); len(got) != want {
			t.Errorf("%s has %d Events, want %d: %v", name, len(got), want, got)
		}
	}
}

func TestEventOutlastsAFaultOfTheAPIServer(t *testing.T) {
	r := newRig(t)
	f := r.lead(nil)
	r.kube.Refuse("create events", http.StatusInternalServerError)
	r.addPuppet("a").Exit(17, "listener_stalled", "no heartbeat.")
	f.AwaitLog("runner failed")
	r.kube.Refuse("create events", 0)
	r.awaitEvent("a", "ListenerStalled", "no heartbeat")
}

func TestOnlyTheGhostsOfItsOwnPodsAreRemoved(t *testing.T) {
	r := newRig(t)
	f := r.lead(nil)
	volume := func(pod *corev1.Pod) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "home", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: new(corev1.PersistentVolumeClaimVolumeSource)}}}
	}
	pods := map[string][]func(*corev1.Pod){
		"ghost": nil, "still-busy": nil, "online": nil, "reborn": nil, "clean": nil, "finished": nil,
		"kept":      {withEnv("RUNNER_INIT_DEREGISTER", "false")},
		"on-volume": {volume},
		"arc": {func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "actions.github.com/v1alpha1", Kind: "EphemeralRunner"}}
		}},
	}
	ids, puppets, ends := map[string]int64{}, map[string]*kube.Puppet{}, map[string]func(){}
	for name, edits := range pods {
		ids[name], puppets[name] = r.GitHub.AddRunner(sim.Runner{Name: name}).ID, kube.NewPuppet()
		ends[name] = r.addServer(name, puppets[name], edits...)
	}
	ids["no-runner-init"] = r.GitHub.AddRunner(sim.Runner{Name: "no-runner-init"}).ID
	ends["no-runner-init"] = r.addServer("no-runner-init", http.NotFoundHandler())
	r.GitHub.SetPresence(ids["still-busy"], false, true)
	r.GitHub.SetPresence(ids["online"], true, false)
	f.awaitMetric(float64(len(pods)), "pods", `state="idle"`)
	puppets["clean"].Exit(0, "job_completed", "the job ended with the result Succeeded.")
	f.awaitMetric(1, "exits_total")

	for name, end := range ends {
		if end(); name != "finished" {
			r.kube.Delete(name)
		}
	}
	r.addServer("reborn", http.NotFoundHandler())
	r.terminate("finished", 137, "OOMKilled", "")
	r.kube.Update("finished", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodFailed })
	f.awaitMetric(2, "ghosts_removed_total")
	r.GitHub.SetPresence(ids["still-busy"], false, false)
	f.awaitMetric(3, "ghosts_removed_total")

	for name, id := range ids {
		want := name == "ghost" || name == "finished" || name == "still-busy"
		if got := r.GitHub.Runner(id).RemovedBy != ""; got != want {
			t.Errorf("the runner %s is removed: %t, want %t", name, got, want)
		}
	}
	r.WantCalls(sim.To(sim.DeleteRunner), 3)
}

func TestVersionThatEndsSoonHasAMetricAndAnEvent(t *testing.T) {
	r := newRig(t)
	soon, late := time.Now().Add(20*24*time.Hour).Truncate(time.Second), time.Now().Add(22*24*time.Hour).Truncate(time.Second)
	r.GitHub.Deprecate("2.330.0", soon)
	r.GitHub.Deprecate("2.336.0", late)
	for name, version := range map[string]string{"old": "2.330.0", "new": "2.336.0", "new-too": "2.336.0", "forged": "../../x"} {
		p := kube.NewPuppet()
		p.Set(func(s *kube.Status) { s.Runner.Version = version })
		r.addServer(name, p)
	}
	f := r.lead(nil)
	f.awaitMetric(float64(soon.Unix()), "version_deprecation_timestamp_seconds", `version="2.330.0"`)
	f.awaitMetric(float64(late.Unix()), "version_deprecation_timestamp_seconds", `version="2.336.0"`)
	r.awaitEvent("old", "VersionDeprecation", "2.330.0", soon.UTC().Format(time.DateOnly))
	f.stop()
	r.WantCalls(sim.REST, 2)
	if events := r.kube.Events("new"); len(events) > 0 {
		t.Errorf("Events 22 days ahead: %v", events)
	}
}

func TestDrainFitsTheRealDeadline(t *testing.T) {
	r := newRig(t)
	f := r.lead(harness.Env{"RUNNER_FLEET_API_ADDR": "127.0.0.1:0"})
	env := harness.Env{"GITHUB_PAT": sim.PAT, "RUNNER_INIT_GRACE_PERIOD": "1h", "RUNNER_INIT_FLEET_URL": "http://" + f.address("RUNNER_FLEET_API_ADDR")}
	if exit := r.Run(env, "check"); harness.LineWith(exit.Stdout, "ok", "fleet", "answers") == "" {
		t.Errorf("check says nothing of the fleet:\n%s", exit.Stdout)
	}
	runner := r.Start(env)
	r.addPod("a", runner.HealthAddr())
	job := r.HoldJob(sim.Job{Origin: sim.Origin{RunID: 7, CheckRunID: 8}})
	r.awaitMarks("a", busy)
	deleteWithin := func(grace time.Duration) {
		r.kube.Update("a", func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(grace))) })
	}

	deleteWithin(time.Hour)
	runner.Signal(syscall.SIGTERM)
	runner.AwaitState("draining")
	deleteWithin(20 * time.Second)
	runner.AwaitExit(harness.JobInterrupted)
	if got := r.GitHub.Job(job).State; got != sim.Cancelled {
		t.Errorf("the job is %s, want it reported as %s", got, sim.Cancelled)
	}
	r.awaitEvent("a", "Stopped", jobURL)
	r.awaitEvent("a", "JobInterrupted", jobURL)
}

func TestDrainGoesOnWithoutTheFleet(t *testing.T) {
	r := newRig(t)
	f := r.lead(harness.Env{"RUNNER_FLEET_API_ADDR": "127.0.0.1:0"})
	// The health port answers, but is not the API.
	runner := r.Start(harness.Env{"GITHUB_PAT": sim.PAT, "RUNNER_INIT_GRACE_PERIOD": "1h", "RUNNER_INIT_FLEET_URL": "http://" + f.address("RUNNER_FLEET_ADDR")})
	job := r.HoldJob(sim.Job{})
	runner.Signal(syscall.SIGTERM)
	runner.AwaitLog("cannot ask the fleet", "is not runner-fleet's API")
	r.GitHub.Release(job)
	runner.AwaitExit(harness.StopRequested)
}
