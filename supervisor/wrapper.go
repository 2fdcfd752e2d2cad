package supervisor

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/runner-init/runner-init/internal/homefs"
	"github.com/runner-init/runner-init/internal/runner/identity"
	"github.com/runner-init/runner-init/registration"
)

// justMade is how long after config.sh a wrapper script is expected to start the runner.
const justMade = 5 * time.Minute

// withWrappersRegistration lets a script that has run config.sh keep its
// registration, as run.sh would. The script's own credentials are then still in
// the environment, and would replace the runner with one of other settings.
func (c Config) withWrappersRegistration() Config {
	made, at, ok := identity.Place{Dir: homefs.Dir{Path: c.Home}}.Foreign()
	if can := c.Credentials.Abilities(); !ok || !can.Remove || can.Brokered {
		return c
	}
	if !c.Target.IsZero() {
		name := c.Name
		if !made.Ephemeral {
			host, _ := os.Hostname()
			name = cmp.Or(name, c.DefaultName, host)
		}
		target, _ := registration.ParseTarget(made.URL)
		describedBySettings := made.Ephemeral == c.Ephemeral && strings.EqualFold(made.Name, name)
		if describedBySettings || time.Since(at) > justMade || !strings.EqualFold(target.String(), c.Target.String()) {
			return c
		}
	}
	c.Logger.Info("another program has registered this runner, so the credentials are not used", "name", made.Name, "id", made.ID)
	c.Credentials, c.envCredentials, c.credentialsVariable = registration.Credentials{}, registration.Credentials{}, ""
	c.Method, c.Ephemeral, c.MaxJobs = registration.MethodAuto, made.Ephemeral, 1
	return c
}
