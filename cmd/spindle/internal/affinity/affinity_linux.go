package affinity

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"

	"golang.org/x/sys/unix"
)

// Restart executes this program again on cpu alone, unless it is there already.
func Restart(cpu int) error {
	var current unix.CPUSet
	if err := unix.SchedGetaffinity(0, &current); err != nil {
		return fmt.Errorf("read the CPU affinity: %w", err)
	}
	if current == only(cpu) {
		return nil
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return onCPU(cpu, func() error { return unix.Exec(program, os.Args, os.Environ()) })
}

// Start starts cmd on cpu alone.
func Start(cmd *exec.Cmd, cpu int) error { return onCPU(cpu, cmd.Start) }

func only(cpu int) unix.CPUSet {
	var set unix.CPUSet
	set.Set(cpu)
	return set
}

// onCPU calls f on a pinned thread, whose affinity both fork and exec pass on.
func onCPU(cpu int, f func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return fmt.Errorf("read the CPU affinity: %w", err)
	}
	set := only(cpu)
	switch err := unix.SchedSetaffinity(0, &set); {
	case errors.Is(err, unix.EINVAL):
		return fmt.Errorf("cannot pin to CPU %d: it does not exist, or is not ours to use", cpu)
	case err != nil:
		return fmt.Errorf("cannot pin to CPU %d: %w", cpu, err)
	}
	return errors.Join(f(), unix.SchedSetaffinity(0, &before))
}
