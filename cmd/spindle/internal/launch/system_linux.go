package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/cmd/spindle/internal/affinity"
)

// adoptOrphans makes this process the parent of each descendant that loses its own.
func adoptOrphans() error {
	return os.NewSyscallError("become a subreaper", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

func rankAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL}
}

func reapChildren(map[int]*process) []exit {
	var exits []exit
	for {
		var status unix.WaitStatus
		pid, _ := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 {
			return exits
		}
		exits = append(exits, exit{pid, status})
	}
}

// isChild asks the kernel, which cannot be misled by a /proc of another pid namespace.
func isChild(kind, pid int) bool {
	var info unix.Siginfo
	return !errors.Is(unix.Waitid(kind, pid, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD)
}

func children() []child {
	var found []child
	// A child that forks and exits leaves one that the first look may have passed.
	for try := 0; try < 3 && len(found) == 0 && isChild(unix.P_ALL, 0); try++ {
		entries, _ := os.ReadDir("/proc") // without it, there is no way to tell
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && isChild(unix.P_PID, pid) {
				group, _ := unix.Getpgid(pid) // it exists until it is reaped
				found = append(found, child{pid, group})
			}
		}
	}
	return found
}

func environOf(pid int) []string {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // then it has no known owner
	return strings.Split(string(environ), "\x00")
}

// usableCPUs puts one hardware thread of each core before the second of any.
func usableCPUs() ([]int, error) {
	var set unix.CPUSet
	if err := unix.SchedGetaffinity(0, &set); err != nil {
		return nil, fmt.Errorf("read the CPU affinity: %w", err)
	}
	var cpus []int
	thread, taken := make(map[int]int), make(map[string]int)
	for cpu := range affinity.MaxCPU + 1 {
		if !set.IsSet(cpu) {
			continue
		}
		cpus = append(cpus, cpu)
		if siblings, err := os.ReadFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)); err == nil {
			core := string(bytes.TrimSpace(siblings))
			thread[cpu] = taken[core]
			taken[core]++
		}
	}
	slices.SortStableFunc(cpus, func(a, b int) int { return thread[a] - thread[b] })
	return cpus, nil
}
