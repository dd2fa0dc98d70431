package stream

import (
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
)

const (
	loopback = "127.0.0.1:0"
	// patience bounds a wait for something that has to happen.
	patience = 30 * time.Second
	// serverVariable makes the test binary an echo server at the address in it.
	serverVariable = "STREAM_TEST_SERVER"
)

func TestMain(m *testing.M) {
	if addr := os.Getenv(serverVariable); addr != "" {
		if err := runServer(addr); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

// runServer prints its address, and echoes until its standard input ends.
func runServer(addr string) error {
	node, err := spindle.Open(spindle.Config{IgnoreEnv: true})
	if err != nil {
		return err
	}
	l, err := Listen(node, addr)
	if err != nil {
		return err
	}
	fmt.Println(l.Addr())
	go echoAll(l)
	_, _ = io.Copy(io.Discard, os.Stdin)
	return node.Close()
}

func echoAll(l net.Listener) {
	for c, err := l.Accept(); err == nil; c, err = l.Accept() {
		go func() {
			defer c.Close()
			_, _ = io.Copy(c, c)
		}()
	}
}

func onEachPlugin(t *testing.T, test func(*testing.T, spindle.Config)) {
	for _, plugin := range []string{"shm", "tcp"} {
		t.Run(plugin, func(t *testing.T) {
			if plugin == "shm" && runtime.GOOS != "linux" {
				t.Skip("shared memory needs Linux")
			}
			test(t, spindle.Config{Plugins: []string{plugin}})
		})
	}
}

func open(t *testing.T, config spindle.Config) *spindle.Node {
	t.Helper()
	config.IgnoreEnv, config.LogLevel = true, "error"
	node, err := spindle.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() })
	return node
}

func listen(t *testing.T, node *spindle.Node, addr string) net.Listener {
	t.Helper()
	l, err := Listen(node, addr)
	require.NoError(t, err)
	return l
}

func dial(t *testing.T, node *spindle.Node, addr string) *Conn {
	t.Helper()
	c, err := Dial(t.Context(), node, addr)
	require.NoError(t, err)
	return c.(*Conn)
}

func accept(t *testing.T, l net.Listener) *Conn {
	t.Helper()
	c, err := l.Accept()
	require.NoError(t, err)
	return c.(*Conn)
}

// rig is a server's node with a listener, and a client's.
type rig struct {
	server, client *spindle.Node
	listener       net.Listener
	addr           string
}

func newRig(t *testing.T, config spindle.Config) rig {
	t.Helper()
	r := rig{server: open(t, config), client: open(t, config)}
	r.listener = listen(t, r.server, loopback)
	r.addr = r.listener.Addr().String()
	return r
}

func (r rig) pair(t *testing.T) (dialled, accepted *Conn) {
	t.Helper()
	return dial(t, r.client, r.addr), accept(t, r.listener)
}

// pattern returns n bytes in which a misplaced piece shows.
func pattern(n int) []byte {
	p := make([]byte, n)
	for i := range p {
		p[i] = byte(i + i>>8 + i>>16)
	}
	return p
}

func write(t *testing.T, c net.Conn, p []byte) {
	t.Helper()
	require.NoError(t, c.SetWriteDeadline(time.Now().Add(patience)))
	n, err := c.Write(p)
	require.NoError(t, err)
	require.Equal(t, len(p), n)
}

func expect(t *testing.T, c net.Conn, want []byte) {
	t.Helper()
	require.NoError(t, c.SetReadDeadline(time.Now().Add(patience)))
	got := make([]byte, len(want))
	_, err := io.ReadFull(c, got)
	require.NoError(t, err)
	require.True(t, string(want) == string(got), "the bytes differ")
}

func pass(t *testing.T, from, to net.Conn, text string) {
	t.Helper()
	write(t, from, []byte(text))
	expect(t, to, []byte(text))
}

func readErr(c net.Conn) error {
	_, err := c.Read(make([]byte, 1))
	return err
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, time.Millisecond, what)
}

// inBackground returns the channel on which f's result will come.
func inBackground(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

// blockedCalls returns the results of a Read and a Write that block on c, whose
// peer must neither read nor write.
func blockedCalls(t *testing.T, c *Conn) (read, wrote <-chan error) {
	t.Helper()
	read = inBackground(func() error { return readErr(c) })
	wrote = inBackground(func() error {
		_, err := c.Write(make([]byte, firstWindowBytes+1))
		return err
	})
	eventually(t, "both calls block", func() bool { return c.out.starved.Load() && c.in.gate.current.Load() != nil })
	return read, wrote
}

func streamsOf(s *session) int {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	return len(s.streams)
}
