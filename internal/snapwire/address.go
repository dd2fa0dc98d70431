package snapwire

import (
	"errors"
	"fmt"
	"hash/fnv"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spindle-go/spindle/internal/local"
)

const (
	// envScope is the variable that keeps launchers apart. A tool sees only the nodes that
	// have the same value as it has.
	envScope = "SPINDLE_JOB_DIR"
	// idLength keeps a name short enough for a path.
	idLength = 12
)

// Socket is where one node answers.
type Socket struct {
	PID int
	// Key is [KeyOf] the node's ID.
	Key string
}

// KeyOf returns as much of a node's ID as its socket's name has.
func KeyOf(nodeID string) string { return nodeID[:min(len(nodeID), idLength)] }

func namePrefix() string {
	scope := os.Getenv(envScope)
	if absolute, err := filepath.Abs(scope); scope != "" && err == nil {
		scope = absolute
	}
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(scope)) // it cannot fail
	return fmt.Sprintf("spindle-node-%d-%08x-", os.Geteuid(), sum.Sum32())
}

func (s Socket) address() *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: addressOf(namePrefix() + strconv.Itoa(s.PID) + "-" + s.Key)}
}

// List returns the sockets that are named as this user's.
func List() ([]Socket, error) {
	names, err := socketNames()
	if err != nil {
		return nil, fmt.Errorf("look for nodes: %w", err)
	}
	slices.Sort(names)
	var sockets []Socket
	prefix := namePrefix()
	for _, name := range slices.Compact(names) {
		rest, ours := strings.CutPrefix(name, prefix)
		digits, key, _ := strings.Cut(rest, "-")
		if pid, err := strconv.Atoi(digits); ours && err == nil && key != "" {
			sockets = append(sockets, Socket{pid, key})
		}
	}
	return sockets, nil
}

// ErrStranger means that the other end is another user's.
var ErrStranger = errors.New("a node answers only the user who runs it")

// checkUser returns the process at the other end, or 0 if the system does not say.
func checkUser(c *net.UnixConn) (pid int, err error) {
	p := local.Peer(c)
	if !p.SameUser() {
		return 0, ErrStranger
	}
	return p.PID, nil
}
