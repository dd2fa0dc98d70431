package security

import (
	"bytes"
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
)

const (
	// patience bounds a wait that only a bug makes long.
	patience = 30 * time.Second
	loopback = "127.0.0.1:0"
	key      = "the key that both sides hold"
	otherKey = "the key of somebody else"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func within(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// node keeps all that it logs, at every level.
type node struct {
	*spindle.Node
	t   *testing.T
	mu  sync.Mutex
	log []string
}

func open(t *testing.T, config spindle.Config) *node {
	t.Helper()
	n := &node{t: t}
	logger := zerolog.New(n)
	config.IgnoreEnv, config.Logger = true, &logger
	var err error
	n.Node, err = spindle.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = n.Close() // some tests break their connections
		for _, secret := range []string{key, otherKey} {
			require.Empty(t, n.lines(secret))
		}
	})
	return n
}

func (n *node) Write(line []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.log = append(n.log, string(line))
	return len(line), nil
}

func (n *node) lines(with string) (found []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, line := range n.log {
		if strings.Contains(line, with) {
			found = append(found, line)
		}
	}
	return found
}

// warnings waits for the first, closes the node, and returns all.
func (n *node) warnings() []string {
	n.t.Helper()
	const level = `"level":"warn"`
	require.Eventually(n.t, func() bool { return len(n.lines(level)) > 0 }, patience, time.Millisecond)
	require.NoError(n.t, n.Close())
	return n.lines(level)
}

func (n *node) listen(addr string) *spindle.Listener {
	n.t.Helper()
	l, err := n.Listen(addr)
	require.NoError(n.t, err)
	return l
}

// connect dials addr, which leads to l.
func (n *node) connect(addr string, l *spindle.Listener) (dialled, accepted *spindle.Conn) {
	n.t.Helper()
	dialled, err := n.Dial(within(n.t), addr)
	require.NoError(n.t, err)
	accepted, err = l.Accept(within(n.t))
	require.NoError(n.t, err)
	return dialled, accepted
}

// rejected requires that a dial fails for who one side is, and returns the text.
func (n *node) rejected(addr string) string {
	n.t.Helper()
	_, err := n.Dial(within(n.t), addr)
	require.ErrorIs(n.t, err, spindle.ErrUnauthorized)
	require.NotContains(n.t, err.Error(), key)
	require.NotContains(n.t, err.Error(), otherKey)
	return err.Error()
}

func pass(t *testing.T, from, to *spindle.Conn, data []byte) {
	t.Helper()
	buf := make([]byte, len(data))
	request := to.PostRecv(spindle.AnyTag, buf)
	require.NoError(t, from.Send(within(t), 1, data))
	_, err := request.Wait(within(t))
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, buf), "%d bytes differ", len(data))
}

// works passes messages of several sizes each way.
func works(t *testing.T, a, b *spindle.Conn) {
	t.Helper()
	data := make([]byte, 3<<20)
	_, _ = rand.Read(data) // never fails
	for _, size := range []int{0, 1, 16 << 10, 70000, len(data)} {
		pass(t, a, b, data[:size])
		pass(t, b, a, data[:size])
	}
}

// socketPath is shorter than one under TempDir, which holds the test's name.
func socketPath(t *testing.T) string {
	dir, err := os.MkdirTemp("", "security")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	return "unix:" + filepath.Join(dir, "s")
}

func hostPlugins() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}
