// Importer is a custom runner that runs commands of its own while it supervises.
// It reports on stdout whether each command's exit status reached it.
package main

import (
	"fmt"
	"os/exec"

	"github.com/runner-init/runner-init/supervisor"
)

func main() {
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
