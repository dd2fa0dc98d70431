package inspect

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/internal/tracefile"
	"github.com/spindle-go/spindle/snapshot"
)

// processToken tells this process from others with its pid, as in containers.
var processToken = sync.OnceValue(rand.Text)

// createTrace makes the node's file under a name that no other has, and writes its start.
func createTrace(n *Node, started time.Time) (*traceWriter, error) {
	dir, err := filepath.Abs(n.Settings.Trace)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, traceFileStem(n.Settings.Name)+".*"+tracefile.Suffix) // for the user alone
	if err != nil {
		return nil, err
	}
	tracefile.Hold(file)
	start := tracefile.AppendStart(nil, n.traceHeader(started))
	if _, err := file.Write(start); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(file.Name()))
	}
	w := &traceWriter{node: n, dir: dir, file: file, size: int64(len(start)), limit: maxTraceBytes}
	w.datatypes = func() []snapshot.Datatype { return datatypesOf(n.Engine.Census(false).Spaces) }
	w.forget()
	return w, nil
}

// traceFileStem keeps what is harmless in a path and on a command line.
func traceFileStem(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	})
	stem := cmp.Or(strings.Join(words, "-"), "node")
	return stem[:min(len(stem), 64)]
}

func (n *Node) traceHeader(started time.Time) tracefile.Node {
	host, _ := os.Hostname() // without one it stays empty
	h := tracefile.Node{Name: n.Settings.Name, ID: n.ID, Host: host, PID: os.Getpid(), Process: processToken(), Start: started.UnixNano(), Clock: host}
	if len(os.Args) != 0 {
		h.Program = filepath.Base(os.Args[0])
	}
	// Only the launcher sets an epoch. Its IDs are too short to differ in every run by themselves.
	if os.Getenv("SPINDLE_JOB_EPOCH") != "" {
		h.Job = fmt.Sprintf("%s/%d", os.Getenv("SPINDLE_JOB_ID"), os.Getppid())
	}
	// Containers of one host have its kernel's clock, whatever their host names.
	if boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id"); err == nil {
		namespace, _ := os.Readlink("/proc/self/ns/time") // older kernels have none
		h.Clock, h.Boot = strings.TrimSpace(string(boot))+" "+namespace, bootTime()
	}
	return h
}

// bootTime is the wall clock less the monotonic one. A pause between the two readings
// makes that too large, so the least of a few counts.
func bootTime() int64 {
	least := int64(math.MaxInt64)
	for range 4 {
		var monotonic, wall unix.Timespec
		if unix.ClockGettime(unix.CLOCK_MONOTONIC, &monotonic) != nil || unix.ClockGettime(unix.CLOCK_REALTIME, &wall) != nil {
			return 0
		}
		least = min(least, wall.Nano()-monotonic.Nano())
	}
	return least
}
