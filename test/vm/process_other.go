//go:build !linux

package main

import "os/exec"

// dieWithUs has nothing to do where no guest can start.
func dieWithUs(*exec.Cmd) {}
