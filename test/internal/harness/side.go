package harness

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

const (
	// Loopback is an address to listen on, with a port of the kernel's choice.
	Loopback = "127.0.0.1:0"
	// MainName is the name of the main side's node.
	MainName = "main"

	untilInterval = 200 * time.Microsecond
)

// PeerName is the name of a peer's node, unless it shares the main side's.
func PeerName(index int) string { return "peer" + strconv.Itoa(index) }

// Side is one role in a scene. It stands in for *testing.T in calls of assert
// and require, the latter in the role's function and under Go only.
type Side struct {
	// Line leads to the main side, or from there to the first peer.
	*Line
	// Ctx ends when any side fails or the scene passes its limit.
	Ctx context.Context
	// Plugin is the one that the scene is played on.
	Plugin Plugin
	// Node is closed by the harness, if the test has not done so.
	Node *spindle.Node
	// Conn leads to the main side, or from there to the first peer.
	Conn *spindle.Conn
	// Index tells peers apart.
	Index int

	// Listener, Peers and Proxy are set on the main side only.
	Listener *spindle.Listener
	Peers    []*Peer
	Proxy    *Proxy

	stage      *stage
	name       string
	addr       string // what a peer dials
	nodes      []*spindle.Node
	spawned    []*Peer // those that have not ended
	goroutines sync.WaitGroup
	unharmed   bool
}

func (st *stage) newSide(name string) *Side {
	return &Side{Ctx: st.ctx, Plugin: st.plugin, stage: st, name: name}
}

// IsMain reports whether this is the test's own side.
func (s *Side) IsMain() bool { return s.name == MainName }

// Logf writes to the test's log.
func (s *Side) Logf(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "%s: %s\n", s.name, fmt.Sprintf(format, args...))
}

// Errorf fails the test and goes on.
func (s *Side) Errorf(format string, args ...any) {
	s.Logf(format, args...)
	s.stage.t.Fail()
}

// FailNow fails the test, ends the scene and stops the calling goroutine.
func (s *Side) FailNow() {
	s.stage.t.Fail()
	s.stage.cancel(errFailed)
	runtime.Goexit()
}

func (s *Side) giveUp(what string, why error) {
	s.Logf("gave up waiting for %q: %v", what, why)
	s.FailNow()
}

// Go runs f in a goroutine that ends before the scene does.
func (s *Side) Go(f func()) { s.goroutines.Go(f) }

// Wait waits for what Go has started.
func (s *Side) Wait() {
	s.goroutines.Wait()
	if s.Ctx.Err() != nil {
		s.FailNow()
	}
}

// run lets f call FailNow without stopping the caller.
func (s *Side) run(f func()) {
	var running sync.WaitGroup
	running.Go(f)
	running.Wait()
	s.goroutines.Wait()
}

// Sync returns once the main side and every peer that runs have called it.
func (s *Side) Sync(step string) {
	if !s.IsMain() {
		s.Signal(step)
		s.Await(step)
		return
	}
	for _, p := range s.livePeers() {
		p.Await(step)
	}
	for _, p := range s.livePeers() {
		p.Signal(step)
	}
}

// Until waits for a state that nothing announces.
func (s *Side) Until(what string, holds func() bool) {
	for !holds() {
		if s.Ctx.Err() != nil {
			s.giveUp(what, context.Cause(s.Ctx))
		}
		time.Sleep(untilInterval)
	}
}

// Take waits for a value from ch, or for its closing.
func Take[T any](s *Side, what string, ch <-chan T) (value T) {
	select {
	case value = <-ch:
	case <-s.Ctx.Done():
		s.giveUp(what, context.Cause(s.Ctx))
	}
	return value
}

// Open opens one more node with the scene's settings. The harness closes it.
func (s *Side) Open(name string) *spindle.Node {
	logger := zerolog.New(&s.stage.log).Level(zerolog.WarnLevel)
	config := s.stage.scene.Config
	config.Name, config.Plugins, config.Logger = name, []string{s.Plugin.Name}, &logger
	if tune := s.stage.scene.Tune; tune != nil {
		tune(s, &config)
	}
	node, err := spindle.Open(config)
	require.NoError(s, err)
	s.nodes = append(s.nodes, node)
	return node
}

// Connect makes one more connection. The main side and one peer call it.
func (s *Side) Connect() *spindle.Conn {
	if s.IsMain() {
		return s.accept()
	}
	return s.Dial()
}

// Dial connects a peer to the main side, which need not accept.
func (s *Side) Dial() *spindle.Conn {
	c, err := s.Node.Dial(s.Ctx, s.addr)
	require.NoError(s, err)
	require.Equal(s, s.Plugin.Name, c.Plugin())
	return c
}

func (s *Side) accept() *spindle.Conn {
	c, err := s.Listener.Accept(s.Ctx)
	require.NoError(s, err)
	require.Equal(s, s.Plugin.Name, c.Plugin())
	return c
}

// EagerLimit is that of the scene's plugin on this side's node.
func (s *Side) EagerLimit() int {
	for _, p := range s.Node.Plugins() {
		if p.Name == s.Plugin.Name {
			return p.EagerLimit
		}
	}
	require.FailNow(s, "the node does not list the scene's plugin")
	return 0
}

// AllocationsToRegister bounds those of sending and receiving a message that may go by
// RDMA read: its buffers are registered each time, which does allocate. For others it is 0.
func (s *Side) AllocationsToRegister(size int) int {
	if s.Plugin.Registers() && size > s.EagerLimit() {
		return 20
	}
	return 0
}

// Logged returns what the nodes of this process have logged, as lines of JSON.
func (s *Side) Logged() string {
	log := &s.stage.log
	log.Lock()
	defer log.Unlock()
	return log.text.String()
}

// logBuffer keeps a copy of what goes to the test's log.
type logBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	b.text.Write(line)
	return os.Stderr.Write(line)
}
