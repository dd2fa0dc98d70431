package main

import (
	"os/exec"

	"golang.org/x/sys/unix"
)

// dieWithUs ends cmd even if this program is killed.
func dieWithUs(cmd *exec.Cmd) { cmd.SysProcAttr = &unix.SysProcAttr{Pdeathsig: unix.SIGKILL} }
