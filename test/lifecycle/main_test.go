package lifecycle

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	scene = harness.Scene
	side  = harness.Side
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// announced is above any eager limit.
	announced = 300 * kib
	// never is a PeerTimeout.
	never = -1
	// patient is a timeout that no scene outlasts.
	patient = time.Hour

	key = "a key that only these tests use"
)

var (
	// peerTimeout leaves a loaded machine time for its heartbeats.
	peerTimeout = harness.Patience(time.Second)
	// moment is how long a test watches for something that must not happen.
	moment = harness.Patience(30 * time.Millisecond)
)

// mixedSizes has a size for each way that a message can travel.
var mixedSizes = []int{8, announced, 0, 100, 12 * kib, 41, 70 * kib, 3000}

func mixedSize(id int) int { return mixedSizes[id%len(mixedSizes)] }

// A message's id gives its tag, size and bytes, so a receive for any tag shows
// one that is lost, doubled or out of order.

func send(s *side, c *spindle.Conn, id int) {
	require.NoError(s, c.Send(s.Ctx, spindle.Tag(id), harness.Payload(id, mixedSize(id))), "message %d", id)
}

func postSend(c *spindle.Conn, id int) *spindle.Request {
	return c.PostSend(spindle.Tag(id), harness.Payload(id, mixedSize(id)))
}

func recv(s *side, c *spindle.Conn, id int) { post(c, id).arrives(s) }

// posted is a receive that is meant to get the message with that id.
type posted struct {
	*spindle.Request
	id  int
	buf []byte
}

func post(c *spindle.Conn, id int) posted { return postSized(c, id, mixedSize(id)) }

func postSized(c *spindle.Conn, id, size int) posted {
	buf := make([]byte, size)
	return posted{c.PostRecv(spindle.AnyTag, buf), id, buf}
}

func (p posted) arrives(s *side) {
	status, err := p.Wait(s.Ctx)
	require.NoError(s, err, "message %d", p.id)
	require.Equal(s, spindle.Tag(p.id), status.Tag)
	require.Equal(s, len(p.buf), status.Len)
	require.NoError(s, harness.Check(p.buf, p.id))
}

func sendSeries(s *side, c *spindle.Conn, count int) {
	for id := range count {
		send(s, c, id)
	}
}

func recvSeries(s *side, c *spindle.Conn, count int) {
	for id := range count {
		recv(s, c, id)
	}
}

// exchange, called by both sides, shows that a connection works both ways.
func exchange(s *side, c *spindle.Conn) {
	sendSeries(s, c, len(mixedSizes))
	recvSeries(s, c, len(mixedSizes))
}

// stream sends and receives, against the peer's stream, for as long as during
// takes on either side.
func stream(s *side, during func()) {
	const last = ^spindle.Tag(0)
	var over atomic.Bool
	received := make(chan struct{})
	s.Go(func() {
		for id := 0; !over.Load(); id++ {
			send(s, s.Conn, id)
		}
		require.NoError(s, s.Conn.Send(s.Ctx, last, nil))
	})
	s.Go(func() {
		defer close(received)
		buf := make([]byte, announced)
		for id := 0; ; id++ {
			status, err := s.Conn.Recv(s.Ctx, spindle.AnyTag, buf)
			require.NoError(s, err, "message %d", id)
			if status.Tag == last {
				return
			}
			require.Equal(s, spindle.Tag(id), status.Tag)
			require.Equal(s, mixedSize(id), status.Len)
			require.NoError(s, harness.Check(buf[:status.N], id))
		}
	})
	during()
	s.Sync("done")
	over.Store(true)
	harness.Take(s, "the end of the stream", received)
	s.Wait()
	stats := s.Conn.Stats()
	harness.Tell(s.Line, "sent", stats.MessagesSent)
	assert.Equal(s, harness.Hear[uint64](s.Line, "sent"), stats.MessagesReceived)
}

// awaitTraffic returns once more messages have arrived.
func awaitTraffic(s *side) {
	before := s.Conn.Stats().MessagesReceived
	s.Until("traffic", func() bool { return s.Conn.Stats().MessagesReceived > before })
}

func idle(*side) {}

func within(s *side, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.Ctx, d)
	context.AfterFunc(ctx, cancel)
	return ctx
}

func outcome(s *side, r *spindle.Request) error {
	_, err := r.Wait(s.Ctx)
	return err
}

func recvError(s *side, c *spindle.Conn) error {
	_, err := c.Recv(s.Ctx, spindle.AnyTag, nil)
	return err
}

func requirePending(s *side, r *spindle.Request) {
	_, err := r.Wait(within(s, moment))
	require.ErrorIs(s, err, context.DeadlineExceeded, "the request should still be waiting")
}

func listen(s *side, node *spindle.Node, addr string) *spindle.Listener {
	listener, err := node.Listen(addr)
	require.NoError(s, err)
	return listener
}

// subscribe has room for more events than a test causes.
func subscribe(node *spindle.Node) <-chan spindle.Event {
	events := make(chan spindle.Event, 4096)
	node.Subscribe(func(e spindle.Event) { events <- e })
	return events
}

// assertOnlyClosed closes the node, and checks that nothing else has been told of
// s.Conn, apart from a Connected that was still on its way.
func assertOnlyClosed(s *side, events <-chan spindle.Event) {
	require.NoError(s, s.Node.Close())
	e := harness.Take(s, "an event", events)
	if e == (spindle.Connected{Conn: s.Conn}) {
		e = harness.Take(s, "an event", events)
	}
	assert.Equal(s, spindle.Closed{Conn: s.Conn}, e)
	assert.Empty(s, events)
}

// faulty puts every plugin of the main side under faults.
func faulty(faults *fault.Injector) func(*side, *spindle.Config) {
	return func(s *side, config *spindle.Config) {
		if !s.IsMain() {
			return
		}
		for _, p := range plugins.Registered() {
			config.Instances = append(config.Instances, faults.Wrap(p))
		}
	}
}

func inject(s *side, faults *fault.Injector, rules ...fault.Rule) (remove func()) {
	remove, err := faults.Add(rules...)
	require.NoError(s, err)
	return remove
}

// A large message takes 16 s at the rate of crawl, so a test can act in its
// middle.
var (
	large = harness.Scaled(16*mib, 4*mib)
	crawl = fault.Rule{Kind: fault.Bandwidth, Rate: int64(large / 16)}
)

// recvLarge returns when the first bytes of the peer's sendLarge have arrived.
func recvLarge(s *side) (p posted, free func()) {
	buf, free := s.Reserve(large)
	p = posted{s.Conn.PostRecv(spindle.AnyTag, buf), 1, buf}
	s.Signal("send")
	s.Until("the first byte", func() bool { return buf[0] != 0 })
	return p, free
}

func sendLarge(s *side) {
	s.Await("send")
	require.NoError(s, s.Conn.Send(s.Ctx, 1, harness.Payload(1, large)))
}

// eachSide runs f in a subtest for the side that listens and one for the side
// that dials. run plays a scene with that side in the first role.
func eachSide(t *testing.T, f func(t *testing.T, run func(sc scene, first, second func(*side)))) {
	t.Run("listener", func(t *testing.T) {
		f(t, func(sc scene, first, second func(*side)) { sc.Run(t, first, second) })
	})
	t.Run("dialler", func(t *testing.T) {
		f(t, func(sc scene, first, second func(*side)) { sc.Run(t, second, first) })
	})
}

// variants are the settings that put another layer under a connection.
var variants = map[string]spindle.Config{
	"plain":     {},
	"key":       {Key: key},
	"reconnect": {Reconnect: patient},
	"both":      {Key: key, Reconnect: patient},
}

func eachVariant(t *testing.T, f func(*testing.T, spindle.Config)) {
	for name, config := range variants {
		t.Run(name, func(t *testing.T) { f(t, config) })
	}
}
