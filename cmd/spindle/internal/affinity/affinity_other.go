//go:build !linux

package affinity

import (
	"errors"
	"os/exec"
)

var errUnsupported = errors.New("pinning to a CPU needs Linux")

// Restart fails on this system.
func Restart(int) error { return errUnsupported }

// Start fails on this system.
func Start(*exec.Cmd, int) error { return errUnsupported }
