package spindle_test

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/tcp"
)

// ctlPatience bounds a wait that only a bug makes long.
const ctlPatience = 30 * time.Second

func ctlContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), ctlPatience)
	t.Cleanup(cancel)
	return ctx
}

func ctlAwait[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(ctlPatience):
		require.FailNow(t, "waited in vain")
		panic("unreachable")
	}
}

// ctlLog collects a node's warnings and errors.
type ctlLog chan string

func newCtlLog() (ctlLog, *zerolog.Logger) {
	lines := make(ctlLog, 4096)
	logger := zerolog.New(lines).Level(zerolog.WarnLevel)
	return lines, &logger
}

func (l ctlLog) Write(line []byte) (int, error) {
	select {
	case l <- string(line):
	default:
	}
	return len(line), nil
}

func ctlOpen(t *testing.T, config spindle.Config) *spindle.Node {
	t.Helper()
	config.IgnoreEnv = true
	if config.Logger == nil {
		_, config.Logger = newCtlLog()
	}
	node, err := spindle.Open(config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = node.Close() }) // tests that care close it themselves
	return node
}

func ctlListen(t *testing.T, node *spindle.Node) *spindle.Listener {
	t.Helper()
	l, err := node.Listen("127.0.0.1:0")
	require.NoError(t, err)
	return l
}

func ctlConnect(t *testing.T, client *spindle.Node, l *spindle.Listener) (dialled, accepted *spindle.Conn) {
	t.Helper()
	dialled, err := client.Dial(ctlContext(t), l.Addr())
	require.NoError(t, err)
	accepted, err = l.Accept(ctlContext(t))
	require.NoError(t, err)
	return dialled, accepted
}

func ctlRecvErr(t *testing.T, c *spindle.Conn) error {
	_, err := c.Recv(ctlContext(t), spindle.AnyTag, nil)
	return err
}

// ctlWorks passes a message each way.
func ctlWorks(t *testing.T, a, b *spindle.Conn) {
	t.Helper()
	for _, pair := range [][2]*spindle.Conn{{a, b}, {b, a}} {
		require.NoError(t, pair[0].Send(ctlContext(t), 7, []byte("hello")))
		m, err := pair[1].RecvMessage(ctlContext(t), spindle.Match{Tag: 7})
		require.NoError(t, err)
		require.Equal(t, "hello", string(m.Data))
	}
}

// ctlOnEachPlugin runs test on a link that takes the handshake's socket and, on
// Linux, on one that does not.
func ctlOnEachPlugin(t *testing.T, test func(t *testing.T, config spindle.Config)) {
	for _, name := range []string{"tcp", "shm"} {
		if name == "tcp" || runtime.GOOS == "linux" {
			t.Run(name, func(t *testing.T) { test(t, spindle.Config{Plugins: []string{name}}) })
		}
	}
}

// ctlNoLeaks checks, after the test's other clean-ups, that it has left no
// goroutine and no descriptor.
func ctlNoLeaks(t *testing.T) {
	t.Helper()
	count := func() int {
		dir, err := os.Open("/dev/fd")
		require.NoError(t, err)
		defer dir.Close()
		names, err := dir.Readdirnames(0)
		require.NoError(t, err)
		return len(names)
	}
	// The runtime opens its own poller's descriptors on first use.
	r, w, err := os.Pipe()
	require.NoError(t, err)
	r.Close()
	w.Close()
	before, goroutines := count(), goleak.IgnoreCurrent()
	t.Cleanup(func() {
		assert.LessOrEqual(t, count(), before, "descriptors")
		goleak.VerifyNone(t, goroutines)
	})
}

// ctlPlugin is the tcp plugin under another name, with hooks and counters.
type ctlPlugin struct {
	name     string
	priority int
	open     func() error
	connect  func(context.Context, plugins.Session) error

	mute, panics              atomic.Bool
	opens, closes, links      atomic.Int32
	linksWhenTransportClosing atomic.Int32
}

func (p *ctlPlugin) config() spindle.Config {
	return spindle.Config{Instances: []plugins.Plugin{p}, Plugins: []string{p.name}}
}

func (p *ctlPlugin) Info() plugins.Info {
	return plugins.Info{Name: p.name, Priority: p.priority, EagerLimit: 1024}
}

func (p *ctlPlugin) Open(env plugins.Env) (plugins.Transport, error) {
	p.opens.Add(1)
	if p.open != nil {
		if err := p.open(); err != nil {
			return nil, err
		}
	}
	inner, err := tcp.Plugin().Open(env)
	return ctlTransport{p, inner}, err
}

type ctlTransport struct {
	plugin *ctlPlugin
	inner  plugins.Transport
}

func (t ctlTransport) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	if t.plugin.connect != nil {
		if err := t.plugin.connect(ctx, s); err != nil {
			return nil, err
		}
	}
	link, err := t.inner.Connect(ctx, s)
	if err != nil {
		return nil, err
	}
	t.plugin.links.Add(1)
	return ctlLink{link, t.plugin}, nil
}

func (t ctlTransport) Close() error {
	t.plugin.closes.Add(1)
	t.plugin.linksWhenTransportClosing.Store(t.plugin.links.Load())
	return t.inner.Close()
}

type ctlLink struct {
	plugins.Link
	plugin *ctlPlugin
}

func (l ctlLink) Send(h plugins.Header, data []byte) plugins.Result {
	if l.plugin.mute.Load() {
		return plugins.Sent
	}
	return l.Link.Send(h, data)
}

func (l ctlLink) Start(w plugins.Waker) {
	if l.plugin.panics.Load() {
		panic("in Start")
	}
	l.Link.Start(w)
}

func (l ctlLink) Close() error {
	l.plugin.links.Add(-1)
	err := l.Link.Close()
	if l.plugin.panics.Load() {
		panic("in Close")
	}
	return err
}

// ctlMutePeer returns a connection whose peer sends nothing and never gives up.
func ctlMutePeer(t *testing.T, peerTimeout, closeTimeout time.Duration) (*spindle.Node, *spindle.Conn) {
	t.Helper()
	mute := &ctlPlugin{name: "hooked"}
	mute.mute.Store(true)
	config := mute.config()
	config.PeerTimeout = -1
	server := ctlOpen(t, config)
	config = (&ctlPlugin{name: "hooked"}).config()
	config.PeerTimeout, config.CloseTimeout = peerTimeout, closeTimeout
	client := ctlOpen(t, config)
	conn, _ := ctlConnect(t, client, ctlListen(t, server))
	return client, conn
}

func ctlActorSystem() *actor.ActorSystem {
	return actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
}

func ctlActorNames(system *actor.ActorSystem) (names []string) {
	for _, bucket := range system.ProcessRegistry.LocalPIDs.LocalPIDs {
		for _, name := range bucket.Keys() {
			if strings.HasPrefix(name, "spindle") {
				names = append(names, name)
			}
		}
	}
	return names
}

func TestNodeCloseIsOrderlyAndLeavesNothing(t *testing.T) {
	ctlOnEachPlugin(t, func(t *testing.T, config spindle.Config) {
		ctlNoLeaks(t)
		server, client := ctlOpen(t, config), ctlOpen(t, config)
		l := ctlListen(t, server)
		var peers []*spindle.Conn
		for range 10 {
			dialled, accepted := ctlConnect(t, client, l)
			require.NoError(t, dialled.Send(ctlContext(t), 1, nil))
			peers = append(peers, accepted)
		}
		var closers sync.WaitGroup
		for range 4 {
			closers.Go(func() { assert.NoError(t, client.Close()) })
		}
		closers.Wait()
		assert.Empty(t, ctlActorNames(client.System()))
		for _, peer := range peers {
			assert.NoError(t, ctlRecvErr(t, peer))
			assert.ErrorIs(t, ctlRecvErr(t, peer), io.EOF)
		}
		_, err := client.Dial(ctlContext(t), l.Addr())
		assert.ErrorIs(t, err, spindle.ErrClosed)
		_, err = client.Listen("127.0.0.1:0")
		assert.ErrorIs(t, err, spindle.ErrClosed)
		assert.NoError(t, server.Close())
	})
}

func TestAConnectionThatDialReturnedIsClosedInOrderByItsPeersNode(t *testing.T) {
	ctlOnEachPlugin(t, func(t *testing.T, config spindle.Config) {
		client := ctlOpen(t, config)
		config.System = client.System()
		for range 30 {
			server := ctlOpen(t, config)
			conn, err := client.Dial(ctlContext(t), ctlListen(t, server).Addr())
			require.NoError(t, err)
			require.NoError(t, server.Close())
			require.ErrorIs(t, ctlRecvErr(t, conn), io.EOF)
		}
	})
}

func TestClosingANodeWhileItIsDialledAndDiallingLeavesNothing(t *testing.T) {
	ctlNoLeaks(t)
	system := ctlActorSystem()
	for range 20 {
		node := ctlOpen(t, spindle.Config{System: system})
		events, addr := ctlEvents(node), ctlListen(t, node).Addr()
		var diallers sync.WaitGroup
		for range 8 {
			diallers.Go(func() { _, _ = node.Dial(ctlContext(t), addr) }) // either outcome is right
		}
		ctlAwait(t, events)
		_ = node.Close() // a dial that is cut off at its last step is lost to the listener
		diallers.Wait()
		require.Equal(t, 1, len(events)%2, "events come in pairs")
	}
	assert.Empty(t, ctlActorNames(system))
}

func TestNothingIsSpawnedBeforeTheFirstListenOrDial(t *testing.T) {
	good, barred := &ctlPlugin{name: "good"}, &ctlPlugin{name: "barred"}
	broken := &ctlPlugin{name: "broken", open: func() error { return errors.New("no device") }}
	node := ctlOpen(t, spindle.Config{Instances: []plugins.Plugin{good, barred, broken}, Plugins: []string{"good", "broken"}})
	status := node.Plugins()
	assert.Equal(t, spindle.PluginStatus{Name: "good", EagerLimit: 1024, Allowed: true}, status[0])
	assert.EqualError(t, status[1].Err, "no device")
	assert.Contains(t, status, spindle.PluginStatus{Name: "barred", EagerLimit: 1024})
	assert.Empty(t, ctlActorNames(node.System()))

	require.NoError(t, node.Close())
	assert.EqualValues(t, 1, good.closes.Load())
	assert.Zero(t, barred.opens.Load())
}

func TestATransportIsOpenedOnceAndClosedAfterItsLinks(t *testing.T) {
	plugin := &ctlPlugin{name: "hooked"}
	node := ctlOpen(t, plugin.config())
	require.NoError(t, node.Plugins()[0].Err)
	l := ctlListen(t, node)
	for range 5 {
		ctlConnect(t, node, l)
	}
	require.NoError(t, node.Close())
	assert.EqualValues(t, 1, plugin.opens.Load())
	assert.EqualValues(t, 1, plugin.closes.Load())
	assert.Zero(t, plugin.linksWhenTransportClosing.Load())
}

func TestNodesShareAUsersActorSystemAndSendItNoDeadLetter(t *testing.T) {
	system := ctlActorSystem()
	var deadLetters atomic.Int32
	system.EventStream.Subscribe(func(event any) {
		if _, ok := event.(*actor.DeadLetterEvent); ok {
			deadLetters.Add(1)
		}
	})
	server, client := ctlOpen(t, spindle.Config{System: system}), ctlOpen(t, spindle.Config{System: system})
	assert.Same(t, system, server.System())
	l := ctlListen(t, server)
	a, b := ctlConnect(t, client, l)
	ctlWorks(t, a, b)
	for range 2 {
		require.NoError(t, errors.Join(a.Close(), b.Close(), l.Close(), client.Close(), server.Close()))
	}
	assert.False(t, system.IsStopped())
	assert.Empty(t, ctlActorNames(system))
	assert.Zero(t, deadLetters.Load())
}

func TestNodeCloseEndsPendingDialsAndAccepts(t *testing.T) {
	ctlNoLeaks(t)
	node := ctlOpen(t, spindle.Config{HandshakeTimeout: time.Hour})
	l := ctlListen(t, node)
	addr, arrived := ctlStranger(t, "")
	results := make(chan error, 2)
	go func() { _, err := l.Accept(t.Context()); results <- err }()
	go func() { _, err := node.Dial(t.Context(), addr); results <- err }()
	ctlAwait(t, arrived)
	require.NoError(t, node.Close())
	assert.ErrorIs(t, ctlAwait(t, results), spindle.ErrClosed)
	assert.ErrorIs(t, ctlAwait(t, results), spindle.ErrClosed)
}

func TestCloseGivesUpOnAPeerThatNeverAnswers(t *testing.T) {
	const timeout = 100 * time.Millisecond
	for name, closeIt := range map[string]func(*spindle.Node, *spindle.Conn) error{
		"connection": func(_ *spindle.Node, c *spindle.Conn) error { return c.Close() },
		"node":       func(n *spindle.Node, _ *spindle.Conn) error { return n.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			ctlNoLeaks(t)
			node, conn := ctlMutePeer(t, -1, timeout)
			require.NoError(t, conn.Send(ctlContext(t), 1, []byte("unconfirmed")))
			start := time.Now()
			err := closeIt(node, conn)
			assert.GreaterOrEqual(t, time.Since(start), timeout)
			assert.ErrorIs(t, err, spindle.ErrPeerLost)
			assert.ErrorContains(t, err, "SPINDLE_CLOSE_TIMEOUT")
		})
	}
}

func TestShutdownAbortsWhenItsContextEnds(t *testing.T) {
	for name, shutdown := range map[string]func(context.Context, *spindle.Node, *spindle.Conn) error{
		"connection": func(ctx context.Context, _ *spindle.Node, c *spindle.Conn) error { return c.Shutdown(ctx) },
		"node":       func(ctx context.Context, n *spindle.Node, _ *spindle.Conn) error { return n.Shutdown(ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			ctlNoLeaks(t)
			node, conn := ctlMutePeer(t, -1, time.Hour)
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			assert.ErrorIs(t, shutdown(ctx, node, conn), context.DeadlineExceeded)
			assert.NoError(t, node.Close())
			assert.ErrorIs(t, conn.Err(), spindle.ErrClosed)
		})
	}
}

func TestNodeCloseDoesNotHangOnStuckUserCode(t *testing.T) {
	for who, install := range map[string]func(*spindle.Node, func()){
		"handler":    func(n *spindle.Node, stick func()) { n.Handle(spindle.AnyTag, func(spindle.Message) { stick() }) },
		"subscriber": func(n *spindle.Node, stick func()) { n.Subscribe(func(spindle.Event) { stick() }) },
	} {
		t.Run(who, func(t *testing.T) {
			server := ctlOpen(t, spindle.Config{CloseTimeout: 100 * time.Millisecond})
			stuck, release := make(chan struct{}), make(chan struct{})
			defer close(release)
			install(server, sync.OnceFunc(func() {
				close(stuck)
				<-release
			}))
			conn, _ := ctlConnect(t, ctlOpen(t, spindle.Config{}), ctlListen(t, server))
			require.NoError(t, conn.Send(ctlContext(t), 1, nil))
			ctlAwait(t, stuck)
			result := make(chan error, 1)
			go func() { result <- server.Close() }()
			assert.ErrorContains(t, ctlAwait(t, result), who)
		})
	}
}

func TestASilentPeerIsLostButNotBeforePeerTimeout(t *testing.T) {
	const timeout = 100 * time.Millisecond
	start := time.Now()
	_, conn := ctlMutePeer(t, timeout, 0)
	err := ctlRecvErr(t, conn)
	assert.GreaterOrEqual(t, time.Since(start), timeout)
	assert.ErrorIs(t, err, spindle.ErrPeerLost)
	assert.ErrorContains(t, err, "SPINDLE_PEER_TIMEOUT")
}

func TestHeartbeatsKeepToThePeersShorterTimeout(t *testing.T) {
	const timeout = 400 * time.Millisecond
	patient, hasty := ctlOpen(t, spindle.Config{PeerTimeout: -1}), ctlOpen(t, spindle.Config{PeerTimeout: timeout})
	a, b := ctlConnect(t, hasty, ctlListen(t, patient))
	ctx, cancel := context.WithTimeout(t.Context(), 2*timeout)
	defer cancel()
	_, err := a.Recv(ctx, spindle.AnyTag, nil)
	require.ErrorIs(t, err, context.DeadlineExceeded)
	ctlWorks(t, a, b)
}
