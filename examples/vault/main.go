// Command vault is a custom runner image's entrypoint: runner-init, with all
// its subcommands, taking its GitHub token from HashiCorp Vault.
package main

import (
	"github.com/runner-init/runner-init/registration"
	"github.com/runner-init/runner-init/supervisor"
)

func main() {
	supervisor.Main(func(config *supervisor.Config) error {
		vault, err := vaultFromEnv()
		if err != nil {
			return err
		}
		config.Credentials = registration.PAT(vault.gitHubToken)
		config.HiddenEnv = append(config.HiddenEnv, "VAULT_TOKEN")
		return nil
	})
}
