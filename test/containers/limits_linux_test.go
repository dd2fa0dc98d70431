package containers

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListenerOutOfDescriptorsBacksOffAndRecovers(t *testing.T) {
	const limit = 40
	server := startAgent(t, nil).open(fmt.Sprintf(`"Name": "server", "HandshakeTimeout": %d`, time.Hour))
	early, late := startAgent(t, nil).open(""), startAgent(t, nil).open(fmt.Sprintf(`"HandshakeTimeout": %d`, patience))
	server.must(order{Verb: "descriptors", Number: limit})
	addr := server.do("listen", "127.0.0.1:0")
	require.Equal(t, "server over shm", early.do("dial", addr))

	var crowd []net.Conn
	for range limit {
		sock, err := net.Dial("tcp", addr)
		require.NoError(t, err)
		defer sock.Close()
		crowd = append(crowd, sock)
	}
	var pauses []time.Duration
	for range 3 {
		var line struct{ Error, Pause string }
		require.NoError(t, json.Unmarshal([]byte(server.do("warning")), &line))
		require.Contains(t, line.Error, "too many open files")
		pause, err := time.ParseDuration(line.Pause)
		require.NoError(t, err)
		pauses = append(pauses, pause)
	}
	assert.Greater(t, slices.Max(pauses), pauses[0])
	early.do("ping")

	late.tell(order{Verb: "dial", Args: []string{addr}})
	for _, sock := range crowd {
		sock.Close()
	}
	// Its plugin depends on how many descriptors were free by then.
	reply := late.hear()
	require.Empty(t, reply.Err)
	assert.Contains(t, reply.Text, "server over")
}

// limitedCgroup makes a child of this process's cgroup with a memory limit.
func limitedCgroup(t *testing.T, limit string) (dir string, err error) {
	groups, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	var parent, file string
	for line := range strings.Lines(string(groups)) {
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case fields[1] == "memory":
			parent, file = filepath.Join("/sys/fs/cgroup/memory", fields[2]), "memory.limit_in_bytes"
		case fields[1] == "" && parent == "":
			parent, file = filepath.Join("/sys/fs/cgroup", fields[2]), "memory.max"
		}
	}
	if _, err := os.Stat(filepath.Join(parent, "cgroup.procs")); parent == "" || err != nil {
		return "", errors.New("this process's memory cgroup is not in /sys/fs/cgroup")
	}
	if dir, err = os.MkdirTemp(parent, "spindle-test"); err != nil {
		return "", err
	}
	t.Cleanup(func() { assert.NoError(t, os.Remove(dir)) })
	return dir, os.WriteFile(filepath.Join(dir, file), []byte(limit), 0)
}

func TestTheDefaultBudgetFollowsTheCgroupsMemoryLimit(t *testing.T) {
	outer, err := limitedCgroup(t, "400M")
	if err != nil {
		// Version 2 gives no controller to the children of a cgroup with processes.
		t.Skipf("this host does not let the test make a cgroup with a memory limit: %v", err)
	}
	inner := filepath.Join(outer, "inner")
	require.NoError(t, os.Mkdir(inner, 0o755))
	t.Cleanup(func() { assert.NoError(t, os.Remove(inner)) })

	a := startAgent(t, nil)
	for _, dir := range []string{outer, inner} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "cgroup.procs"), fmt.Append(nil, a.pid()), 0))
		assert.Equal(t, "100MiB", a.open("").do("setting", "SPINDLE_NODE_BUDGET"), dir)
	}
	assert.Equal(t, "256MiB", a.open(fmt.Sprintf(`"NodeBudget": %d`, 256<<20)).do("setting", "SPINDLE_NODE_BUDGET"))
}
