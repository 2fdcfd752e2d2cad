//go:build linux

package bench_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/runner-init/runner-init/e2e/harness"
	"github.com/runner-init/runner-init/e2e/sim"
	"github.com/runner-init/runner-init/e2e/sim/kube"
)

const podsPath = "/api/v1/namespaces/default/pods"

// apiServer is a real etcd and kube-apiserver on loopback, with no node.
type apiServer struct {
	*harness.Rig
	b          *testing.B
	url, token string
	client     *http.Client
}

func startAPIServer(b *testing.B) *apiServer {
	b.Helper()
	if _, err := exec.LookPath("kube-apiserver"); err != nil {
		b.Skip(`needs etcd and kube-apiserver, which "e2e/k8s/node/k8s-node install" gets`)
	}
	rig, etcd, port := harness.New(b), "http://127.0.0.1:"+freePort(b), freePort(b)
	s := &apiServer{Rig: rig, b: b, url: "https://127.0.0.1:" + port, token: rand.Text()}
	// The server makes its own certificate.
	s.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ForceAttemptHTTP2: true}}
	key := rig.File("accounts.key", sim.NewApp().PEM())
	for _, args := range [][]string{
		{"etcd", "--data-dir", rig.Dir("etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", "http://127.0.0.1:" + freePort(b)},
		{
			"kube-apiserver", "--etcd-servers", etcd, "--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", port,
			"--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.96.0.0/24", "--disable-admission-plugins", "ServiceAccount",
			"--cert-dir", rig.Dir("certificates"), "--token-auth-file", rig.File("tokens", s.token+",admin,admin,system:masters\n"),
			"--service-account-issuer", "https://kubernetes.default.svc", "--service-account-key-file", key, "--service-account-signing-key-file", key,
		},
	} {
		daemon := exec.CommandContext(b.Context(), args[0], args[1:]...)
		daemon.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		must(b, daemon.Start())
		b.Cleanup(func() { _ = daemon.Wait() }) // The end of the benchmark kills it.
	}
	rig.Eventually("the API server", func() bool {
		_, err := s.call(http.MethodGet, "/api/v1/namespaces/default", nil)
		return err == nil
	})
	return s
}

func freePort(b *testing.B) string {
	b.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	must(b, listener.Close())
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

// open makes a request with a body in JSON, and returns the body of its success.
func (s *apiServer) open(method, path string, body any) (io.ReadCloser, error) {
	encoded, _ := json.Marshal(body)
	request, err := http.NewRequestWithContext(s.b.Context(), method, s.url+path, bytes.NewReader(encoded))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+s.token)
	request.Header.Set("Content-Type", "application/"+map[bool]string{true: "merge-patch+"}[method == http.MethodPatch]+"json")
	response, err := s.client.Do(request)
	if err != nil {
		return nil, err
	} else if response.StatusCode >= http.StatusMultipleChoices {
		defer func() { _ = response.Body.Close() }()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s", method, path, text)
	}
	return response.Body, nil
}

func (s *apiServer) call(method, path string, body any) ([]byte, error) {
	answer, err := s.open(method, path, body)
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Close() }()
	return io.ReadAll(answer)
}

// createPods makes pods, and publishes their status as a kubelet would.
func (s *apiServer) createPods(pods []*corev1.Pod) {
	s.b.Helper()
	const width = 8
	var creating sync.WaitGroup
	for first := range width {
		creating.Go(func() {
			for i := first; i < len(pods) && !s.b.Failed(); i += width {
				_, err := s.call(http.MethodPost, podsPath, pods[i])
				if err == nil {
					_, err = s.call(http.MethodPatch, podsPath+"/"+pods[i].Name+"/status", map[string]corev1.PodStatus{"status": pods[i].Status})
				}
				if err != nil {
					s.b.Error(err)
				}
			}
		})
	}
	if creating.Wait(); s.b.Failed() {
		s.b.FailNow()
	}
}

// writes returns the server's own count of the patches of pods, and of the Events that were made.
func (s *apiServer) writes() (sum float64) {
	s.b.Helper()
	metrics, err := s.call(http.MethodGet, "/metrics", nil)
	must(s.b, err)
	for line := range strings.Lines(string(metrics)) {
		const requests = "apiserver_request_total{"
		if harness.LineWith(line, requests, `resource="pods"`, `subresource=""`, `verb="PATCH"`)+harness.LineWith(line, requests, `resource="events"`, `verb="POST"`) != "" {
			count, _ := strconv.ParseFloat(strings.Fields(line)[1], 64)
			sum += count
		}
	}
	return sum
}

// startFleet runs the release build of runner-fleet, and returns once it leads.
func (s *apiServer) startFleet(env harness.Env) *harness.Supervisor {
	s.b.Helper()
	if output, err := exec.CommandContext(s.b.Context(), "make", "-C", "../..", "build-fleet").CombinedOutput(); err != nil {
		s.b.Fatalf("%v\n%s", err, output)
	}
	program, err := filepath.Abs("../../bin/runner-fleet")
	must(s.b, err)
	kubeconfig := fmt.Sprintf(`{"apiVersion": "v1", "kind": "Config", "current-context": "bench",
		"clusters": [{"name": "bench", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}],
		"users": [{"name": "bench", "user": {"token": %q}}],
		"contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}]}`, s.url, s.token)
	fleet := s.Start(harness.Env{
		"KUBECONFIG": s.File("kubeconfig", kubeconfig), "GITHUB_PAT": sim.PAT, "RUNNER_FLEET_SELECTOR": kube.Selector, "RUNNER_FLEET_ADDR": "off",
	}.With(env), harness.Program(program))
	fleet.AwaitLog(`"leading"`)
	return fleet
}
