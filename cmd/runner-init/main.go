// Command runner-init supervises a GitHub Actions self-hosted runner as the
// first process of its container. "runner-init help" lists its commands,
// settings and exit codes.
package main

import "github.com/runner-init/runner-init/supervisor"

func main() {
	supervisor.Main(nil)
}
