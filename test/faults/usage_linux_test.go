package faults

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/test/internal/harness"
)

// usage is what a process holds. Memory is in bytes.
type usage struct {
	// Private is resident anonymous memory, which includes Heap and Stacks.
	Private, Heap, Stacks int
	// Shared is this process's part of the resident shared memory: the parts of
	// all who map a page add up to the page.
	Shared int
	// PageTables are the kernel's, and not counted as resident.
	PageTables int

	Objects, Descriptors, Goroutines, Segments, Mappings int
}

// measure first gives garbage back to the kernel, as the runtime does by itself
// within minutes.
func measure(s *side) usage {
	runtime.GC() // a sync.Pool outlives one collection
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	memory := readProc(s, "smaps_rollup")
	u := usage{
		Private: procBytes(s, memory, "Anonymous"), Shared: procBytes(s, memory, "Pss_Shmem"),
		PageTables: procBytes(s, readProc(s, "status"), "VmPTE"),
		Heap:       int(stats.HeapAlloc), Stacks: int(stats.StackInuse), Goroutines: runtime.NumGoroutine(),
		Objects: int(stats.HeapObjects),
	}
	maps := readProc(s, "maps")
	u.Mappings, u.Segments = bytes.Count(maps, []byte("\n")), bytes.Count(maps, []byte("/memfd:"))
	descriptors, err := harness.Descriptors()
	require.NoError(s, err)
	u.Descriptors = len(descriptors)
	return u
}

func readProc(s *side, name string) []byte {
	text, err := os.ReadFile("/proc/self/" + name)
	require.NoError(s, err)
	return text
}

func procBytes(s *side, text []byte, field string) int {
	_, rest, found := strings.Cut(string(text), "\n"+field+":")
	require.True(s, found, "the kernel does not report %s", field)
	var n int
	_, err := fmt.Sscanf(rest, "%d kB", &n)
	require.NoError(s, err, field)
	return n * kib
}
