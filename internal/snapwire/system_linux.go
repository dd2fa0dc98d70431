package snapwire

import (
	"bytes"
	"fmt"
	"os"

	"github.com/spindle-go/spindle/internal/local"
)

// An abstract socket goes with its process.
func addressOf(name string) string { return "@" + name }

func removeStale(string) {}

func socketNames() ([]string, error) { return local.AbstractNames() }

// stopped reports whether a signal has stopped the process.
func stopped(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // unknown counts as no
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" T"))
}
