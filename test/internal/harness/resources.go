package harness

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

// Descriptors describes each descriptor that this process has open.
func Descriptors() ([]string, error) {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return nil, err
	}
	names, err := dir.Readdirnames(0)
	dir.Close()
	var open []string
	for _, name := range names {
		if text, ok := describe(name); ok {
			open = append(open, text)
		}
	}
	return open, err
}

// describe reports false for a descriptor that has been closed since it was listed. Half
// a description would look like another descriptor.
func describe(name string) (string, bool) {
	var first, second unix.Stat_t
	fd, err := strconv.Atoi(name)
	if err != nil || unix.Fstat(fd, &first) != nil {
		return "", false
	}
	target, err := os.Readlink("/dev/fd/" + name)
	if err != nil && runtime.GOOS == "linux" { // no other system names the target
		return "", false
	}
	if unix.Fstat(fd, &second) != nil || second.Dev != first.Dev || second.Ino != first.Ino {
		return "", false
	}
	return fmt.Sprintf("%s (inode %d) %s", name, first.Ino, target), true
}

// Segments returns the lines of this process's memory map that show a memfd.
// Only Linux has any.
func Segments() ([]string, error) { return mappings("/memfd:") }

func mappings(of string) ([]string, error) {
	if runtime.GOOS != "linux" {
		return nil, nil
	}
	maps, err := os.ReadFile("/proc/self/maps")
	lines := strings.Split(string(maps), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return !strings.Contains(line, of) }), err
}

// Holdings lists this process's descriptors, segments and mappings of an RDMA device. It
// leaves out epoll instances: a node makes its one when it first sleeps, which may be at any
// time. The end of a scene still checks that it is gone.
func (s *Side) Holdings() []string {
	held, err := holdings()
	require.NoError(s, err)
	return slices.DeleteFunc(held, func(item string) bool { return strings.Contains(item, "[eventpoll]") })
}

// Added returns what is in now but was not there before.
func Added(before, now []string) []string {
	return slices.DeleteFunc(slices.Clone(now), func(item string) bool { return slices.Contains(before, item) })
}

func holdings() ([]string, error) {
	descriptors, err := Descriptors()
	if err != nil {
		return nil, err
	}
	segments, err := Segments()
	if err != nil {
		return nil, err
	}
	queues, err := mappings("/dev/infiniband/")
	return slices.Concat(descriptors, segments, queues), err
}

// inventory is what a process had before it opened a node.
type inventory struct {
	goroutines goleak.Option
	held       []string
}

func takeInventory() (inventory, error) {
	held, err := holdings()
	return inventory{goleak.IgnoreCurrent(), held}, err
}

func (before inventory) leaks() error {
	held, err := holdings()
	if leaked := withoutDeviceOfCM(Added(before.held, held)); len(leaked) > 0 {
		err = errors.Join(err, fmt.Errorf("descriptors or mappings: %q", leaked))
	}
	return errors.Join(err, goleak.Find(before.goroutines))
}

// CPUTime is what this process has used so far, in user and kernel mode.
func (s *Side) CPUTime() time.Duration {
	usage := s.usage()
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// PeakRSS is the most memory that this process has had resident, in bytes.
func (s *Side) PeakRSS() int { return int(s.usage().Maxrss) * maxRSSUnit }

func (s *Side) usage() (usage unix.Rusage) {
	require.NoError(s, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return usage
}

// LiveHeap collects garbage and returns how many bytes are left.
func LiveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// withoutDeviceOfCM leaves out the two descriptors that librdmacm keeps from its first
// connection until the process ends. Only libfabric uses that library.
func withoutDeviceOfCM(held []string) []string {
	if !slices.Contains(Plugins(), Plugin{Name: "fabric"}) {
		return held
	}
	for _, kept := range []string{"/dev/infiniband/uverbs", "[infinibandevent]"} {
		if i := slices.IndexFunc(held, func(item string) bool { return strings.Contains(item, kept) }); i >= 0 {
			held = slices.Delete(held, i, i+1)
		}
	}
	return held
}
