package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/cmd/spindle/internal/affinity"
)

// numbered lists the entries of a directory of /proc that are process or thread ids.
func numbered(t *testing.T, dir string) []int {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	var ids []int
	for _, e := range entries {
		if id, err := strconv.Atoi(e.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

func childOf(t *testing.T, parent int) int {
	for _, pid := range numbered(t, "/proc") {
		status, err := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "status"))
		if err == nil && strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", parent)) {
			return pid
		}
	}
	require.FailNow(t, "no peer process")
	return 0
}

func cpusOf(t *testing.T, thread int) []int {
	var set unix.CPUSet
	require.NoError(t, unix.SchedGetaffinity(thread, &set))
	var cpus []int
	for cpu := range affinity.MaxCPU + 1 {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func TestBenchPinsEveryThreadOfBothProcesses(t *testing.T) {
	ours := cpusOf(t, 0)
	a, b := ours[len(ours)-1], ours[0]
	p := command(t, fmt.Sprintf("bench latency --duration 1h --cpus %d,%d", a, b)).start()
	p.await("[1/")
	for pid, cpu := range map[int]int{p.Process.Pid: a, childOf(t, p.Process.Pid): b} {
		for _, thread := range numbered(t, fmt.Sprintf("/proc/%d/task", pid)) {
			assert.Equal(t, []int{cpu}, cpusOf(t, thread))
		}
	}
	require.NoError(t, p.Process.Signal(os.Interrupt))
	p.exits(exitFailure)
}

func TestBenchNamesACPUThatItCannotHave(t *testing.T) {
	for _, format := range []string{"bench --cpus %d,1023", "bench --cpus 1023,%d"} {
		_, stderr := run(t, exitFailure, fmt.Sprintf(format, cpusOf(t, 0)[0]))
		assert.Contains(t, stderr, "cannot pin to CPU 1023")
	}
}

func TestBenchFailsWhenItsPeerDies(t *testing.T) {
	for _, test := range []string{"rate", "put", "get", "atomic", "loan"} {
		p := command(t, "bench --duration 1h "+test).start()
		p.await("[1/")
		require.NoError(t, unix.Kill(childOf(t, p.Process.Pid), unix.SIGKILL))
		assert.Contains(t, p.exits(exitFailure), "peer lost", test)
	}
}
