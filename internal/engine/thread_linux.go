package engine

import (
	"errors"

	"golang.org/x/sys/unix"
)

func setAffinity(cpus []int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		if set.Set(cpu); !set.IsSet(cpu) {
			return errors.New("a CPU number is out of range")
		}
	}
	err := unix.SchedSetaffinity(0, &set)
	if errors.Is(err, unix.EINVAL) {
		return errors.New("this process may use none of them")
	}
	return err
}

// yieldThread lets another thread have this core. The Go scheduler is not told:
// this thread stays runnable.
func yieldThread() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
