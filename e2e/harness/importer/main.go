// Importer is a custom runner that runs commands of its own while it supervises.
// It reports on stdout whether each command's exit status reached it.
// With IMPORTER_HANGS set, it never finishes its config instead.
package main

import (
	"fmt"
	"os"
	"os/exec"

	"github.com/runner-init/runner-init/supervisor"
)

func main() {
	if os.Getenv("IMPORTER_HANGS") != "" {
		supervisor.Main(func(*supervisor.Config) error {
			fmt.Fprintln(os.Stderr, "hanging")
			select {}
		})
	}
	go func() {
		for {
			cmd := exec.Command("sh", "-c", "exit 7")
			if err := cmd.Run(); cmd.ProcessState.ExitCode() == 7 {
				fmt.Println("status kept")
			} else {
				fmt.Println("status stolen:", err)
			}
		}
	}()
	supervisor.Main(nil)
}
