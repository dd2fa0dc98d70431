package testkit

import (
	"fmt"
	"os/exec"
)

// Build links main packages into output, which is a file for one package or else a folder.
// It leaves out the symbols and the commit, which take time that no test needs to spend.
func Build(output string, packages ...string) error {
	args := append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", output}, packages...)
	if out, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("go build %s: %w\n%s", packages, err, out)
	}
	return nil
}
