package rpc

import (
	"bytes"
	"context"
	"fmt"
	"io"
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
	"github.com/spindle-go/spindle/internal/testkit"
)

// patience bounds every wait that should end at once.
const patience = 30 * time.Second

func TestMain(m *testing.M) {
	if addr := os.Getenv("RPC_TEST_LISTEN"); addr != "" {
		if err := childMain(addr, os.Getenv("RPC_TEST_PLUGIN")); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	goleak.VerifyTestMain(m)
}

func echo(_ context.Context, request, dst []byte) ([]byte, error) {
	return append(dst, request...), nil
}

func recordID(request []byte) []byte {
	id, _, _ := bytes.Cut(request, []byte(" "))
	return id
}

// childMain serves until its input ends, and then drains. It prints its address,
// and a line for each call of "record" or "hang" that starts.
func childMain(addr, plugin string) error {
	node, err := spindle.Open(spindle.Config{Plugins: []string{plugin}, IgnoreEnv: true})
	if err != nil {
		return err
	}
	defer func() { _ = node.Close() }()
	server, err := NewServer(node, ServerConfig{})
	if err != nil {
		return err
	}
	announced := make(chan struct{})
	record := func(_ context.Context, request, dst []byte) ([]byte, error) {
		<-announced
		id := recordID(request)
		fmt.Printf("%s\n", id)
		return append(dst, id...), nil
	}
	hang := func(ctx context.Context, request, dst []byte) ([]byte, error) {
		_, _ = record(ctx, request, dst)
		<-ctx.Done()
		return nil, ctx.Err()
	}
	for _, err := range []error{
		RegisterRaw(server, "record", record),
		RegisterRaw(server, "hang", hang),
		RegisterRaw(server, "poller", echo, OnPoller()),
		Register(server, Raw("echo"), func(_ context.Context, b []byte) ([]byte, error) { return b, nil }),
	} {
		if err != nil {
			return err
		}
	}
	if addr, err = server.Listen(addr); err != nil {
		return err
	}
	fmt.Println(addr)
	close(announced)
	_, _ = io.Copy(io.Discard, os.Stdin)
	return server.Shutdown(context.Background())
}

func startChild(t testing.TB, plugin, addr string) *testkit.Child {
	return testkit.StartChild(t, "RPC_TEST_LISTEN="+addr, "RPC_TEST_PLUGIN="+plugin)
}

func pluginNames() []string {
	if runtime.GOOS == "linux" {
		return []string{"shm", "tcp"}
	}
	return []string{"tcp"}
}

// rig makes nodes, servers and clients that end with a test.
type rig struct {
	testing.TB
	ctx    context.Context
	plugin string
	log    *testkit.Log
}

func newRig(t testing.TB, plugin string) *rig {
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
	t.Cleanup(cancel)
	return &rig{TB: t, ctx: ctx, plugin: plugin, log: &testkit.Log{}}
}

func onEachPlugin(t *testing.T, test func(*testing.T, *rig)) {
	for _, plugin := range pluginNames() {
		t.Run(plugin, func(t *testing.T) { test(t, newRig(t, plugin)) })
	}
}

func (r *rig) open(config spindle.Config) *spindle.Node {
	log := zerolog.New(r.log).Level(zerolog.WarnLevel)
	config.IgnoreEnv, config.Logger = true, &log
	if config.Plugins == nil {
		config.Plugins = []string{r.plugin}
	}
	node, err := spindle.Open(config)
	require.NoError(r, err)
	r.Cleanup(func() { _ = node.Close() })
	return node
}

func (r *rig) node() *spindle.Node { return r.open(spindle.Config{}) }

// server returns a server with the method "echo" that does not serve yet.
func (r *rig) server(node *spindle.Node, config ServerConfig) *Server {
	s, err := NewServer(node, config)
	require.NoError(r, err)
	r.Cleanup(func() { _ = s.Close() })
	r.handle(s, "echo", echo)
	return s
}

func (r *rig) handle(s *Server, name string, f RawHandler, options ...Option) {
	require.NoError(r, RegisterRaw(s, name, f, options...))
}

func (r *rig) listen(s *Server, addr string) string {
	addr, err := s.Listen(addr)
	require.NoError(r, err)
	return addr
}

func (r *rig) client(node *spindle.Node, config ClientConfig, addrs ...string) *Client {
	c, err := NewClient(node, config, addrs...)
	require.NoError(r, err)
	r.Cleanup(func() { _ = c.Close() })
	return c
}

func (r *rig) clientOn(node *spindle.Node, conn *spindle.Conn, config ClientConfig) *Client {
	c, err := NewClientOn(node, conn, config)
	require.NoError(r, err)
	r.Cleanup(func() { _ = c.Close() })
	return c
}

// pair returns a server and a client that is connected to it.
func (r *rig) pair(server ServerConfig, client ClientConfig) (*Server, *Client) {
	s := r.server(r.node(), server)
	c := r.client(r.node(), client, r.listen(s, "127.0.0.1:0"))
	require.NoError(r, c.Ready(r.ctx))
	return s, c
}

// join returns the two ends of a connection from a to b.
func (r *rig) join(a, b *spindle.Node) (atA, atB *spindle.Conn) {
	l, err := b.Listen("127.0.0.1:0")
	require.NoError(r, err)
	atA, err = a.Dial(r.ctx, l.Addr())
	require.NoError(r, err)
	atB, err = l.Accept(r.ctx)
	require.NoError(r, err)
	return atA, atB
}

// place returns an address that stays the test's own while nobody listens there.
func (r *rig) place() string {
	dir, err := os.MkdirTemp("", "rpc") // TempDir's may be too long for a socket
	require.NoError(r, err)
	r.Cleanup(func() { _ = os.RemoveAll(dir) })
	return "unix:" + filepath.Join(dir, "s")
}

func (r *rig) isFree(place string) bool {
	_, err := os.Stat(strings.TrimPrefix(place, "unix:"))
	return os.IsNotExist(err)
}

func (r *rig) echoes(c *Client) {
	r.Helper()
	reply, err := CallRaw(r.ctx, c, "echo", []byte("ping"), nil)
	require.NoError(r, err)
	require.Equal(r, "ping", string(reply))
}

func (r *rig) until(what string, condition func() bool) {
	r.Helper()
	require.Eventually(r, condition, patience, time.Millisecond, what)
}

// start makes a call in the background.
func start(ctx context.Context, c *Client, method string, request []byte) <-chan error {
	result := make(chan error, 1)
	go func() {
		_, err := CallRaw(ctx, c, method, request, nil)
		result <- err
	}()
	return result
}

func next[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case v := <-from:
		return v
	case <-time.After(patience):
		require.FailNow(t, "nothing came")
		panic("not reached")
	}
}

// gate is a method whose calls wait until it opens, whatever their contexts say.
type gate struct {
	entered chan context.Context
	open    func()
}

func (r *rig) gate(s *Server, name string) *gate {
	opened := make(chan struct{})
	g := &gate{entered: make(chan context.Context, 1024), open: sync.OnceFunc(func() { close(opened) })}
	r.Cleanup(g.open)
	r.handle(s, name, func(ctx context.Context, request, dst []byte) ([]byte, error) {
		g.entered <- ctx
		<-opened
		return append(dst, request...), nil
	})
	return g
}

func (s *Server) queued() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queue.Len()
}

// inFlight counts the slots that are taken, abandoned ones included.
func (c *Client) inFlight() (n int) {
	for _, l := range c.view.Load().links {
		l.mu.Lock()
		n += len(l.slots) - len(l.free)
		l.mu.Unlock()
	}
	return n
}

func pattern(n int) []byte {
	cycle := make([]byte, 251)
	for i := range cycle {
		cycle[i] = byte(i)
	}
	return bytes.Repeat(cycle, n/len(cycle)+1)[:n]
}
