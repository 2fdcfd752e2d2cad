package supervisor

import (
	"os"
	"time"

	"github.com/runner-init/runner-init/internal/proc"
	"github.com/runner-init/runner-init/internal/settings"
)

// dockerGracePeriod is how long "docker stop" and "podman stop" wait unless told otherwise.
const dockerGracePeriod = 10 * time.Second

const dockerGraceWarning = string(settings.GracePeriod) + " is not set, so the 10s of Docker and Podman are assumed, and a stop cancels a job after 2s; " +
	"to let jobs finish, raise stop_grace_period or --stop-timeout, and set it to the same"

// inPlainContainer reports whether this is a Docker or Podman container outside Kubernetes.
func inPlainContainer(environ proc.Environ) bool {
	_, notDocker := os.Stat("/.dockerenv")
	_, notPodman := os.Stat("/run/.containerenv")
	return (notDocker == nil || notPodman == nil) && environ.Get("KUBERNETES_SERVICE_HOST") == ""
}
