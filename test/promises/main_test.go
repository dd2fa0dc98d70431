package promises

import (
	"context"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var (
	long = flag.Bool("long", false, "also run the tests that need gigabytes of memory")
	seed = flag.Uint64("seed", 1, "seed of the random tests")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	scene = harness.Scene
	side  = harness.Side
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	// announced is above any eager limit.
	announced = 300 * kib
	// minBudget is the smallest ConnBudget; a message of size announced never fits.
	minBudget = 256 * kib
	// endless takes so many seconds to copy that a test can act in mid-transfer.
	endless = 4 * gib
	// never is a PeerTimeout.
	never = -1
)

// moment is how long a test watches for something that must not happen.
var moment = harness.Patience(30 * time.Millisecond)

func scaled(full, least int) int { return harness.Scaled(full, least) }

// mixedSizes has a size for each way that a message can travel.
var mixedSizes = []int{8, announced, 0, 100, 12 * kib, 41, 70 * kib, 3000}

func mixedSize(i int) int { return mixedSizes[i%len(mixedSizes)] }

// mixedCount scales the length of a series, which still has each size twice.
func mixedCount(full int) int { return scaled(full, 2*len(mixedSizes)) }

// receiver is what Conn, Node and Space have in common.
type receiver interface {
	Recv(context.Context, spindle.Match, []byte) (spindle.Status, error)
	RecvMessage(context.Context, spindle.Match) (spindle.Message, error)
	Probe(context.Context, spindle.Match) (spindle.Status, error)
	TryProbe(spindle.Match) (spindle.Status, error)
	PostRecv(spindle.Match, []byte) *spindle.Request
}

func tagged(tag spindle.Tag) spindle.Match { return spindle.Match{Tag: tag} }

func random(stream int) *rand.Rand { return rand.New(rand.NewPCG(*seed, uint64(stream))) }

// idle is the role of a side that only keeps its node open.
func idle(*side) {}

// within returns a context that ends after d.
func within(s *side, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(s.Ctx, d)
	context.AfterFunc(ctx, cancel)
	return ctx
}

// spin waits for less time than a sleep can.
func spin(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		continue
	}
}

func errorOf[T any](_ T, err error) error { return err }

func listen(s *side, node *spindle.Node, addr string) *spindle.Listener {
	listener, err := node.Listen(addr)
	require.NoError(s, err)
	return listener
}

func cancelled(s *side) context.Context {
	ctx, cancel := context.WithCancel(s.Ctx)
	cancel()
	return ctx
}

func send(s *side, c *spindle.Conn, tag spindle.Tag, id, size int) {
	require.NoError(s, c.Send(s.Ctx, tag, harness.Payload(id, size)), "message %d of %d bytes", id, size)
}

// recv requires that m gets the message with that id and size.
func recv(s *side, r receiver, m spindle.Match, id, size int) spindle.Status {
	buf := make([]byte, size)
	status, err := r.Recv(s.Ctx, m, buf)
	requireWhole(s, status, err, buf, id, size)
	return status
}

func requireWhole(s *side, status spindle.Status, err error, buf []byte, id, size int) {
	if err == nil && status.N == size && status.Len == size {
		err = harness.Check(buf[:size], id)
	}
	if err != nil || status.N != size || status.Len != size {
		require.FailNow(s, "wrong message", "want message %d of %d bytes, got %d of %d with tag %#x: %v",
			id, size, status.N, status.Len, status.Tag, err)
	}
}

// posted is a receive with its buffer.
type posted struct {
	*spindle.Request
	buf []byte
}

func post(r receiver, m spindle.Match, size int) posted {
	buf := make([]byte, size)
	return posted{r.PostRecv(m, buf), buf}
}

// gets requires that p completes with the message of that id and size.
func (p posted) gets(s *side, id, size int) spindle.Status {
	status, err := p.Wait(s.Ctx)
	requireWhole(s, status, err, p.buf, id, size)
	return status
}

// outcome waits for r and returns its error.
func outcome(s *side, r *spindle.Request) error {
	_, err := r.Wait(s.Ctx)
	return err
}

// recvError is the error of a receive that is not expected to get anything.
func recvError(s *side, r receiver) error {
	_, err := r.Recv(s.Ctx, spindle.AnyTag, nil)
	return err
}

func isDone(r *spindle.Request) bool {
	select {
	case <-r.Done():
		return true
	default:
		return false
	}
}

func requirePending(s *side, r *spindle.Request) {
	_, err := r.Wait(within(s, moment))
	require.ErrorIs(s, err, context.DeadlineExceeded, "the request should still be waiting")
}

func assertNothingQueued(s *side, r receiver) {
	status, err := r.TryProbe(spindle.AnyTag)
	assert.ErrorIs(s, err, spindle.ErrWouldBlock, "found tag %#x, %d bytes", status.Tag, status.Len)
}

func awaitUnmatched(s *side, c *spindle.Conn, count int) {
	s.Until("messages to be queued", func() bool { return c.Stats().UnmatchedMessages == count })
}

func awaitEnd(s *side, c *spindle.Conn) error {
	s.Until("the connection to end", func() bool { return c.Err() != nil })
	return c.Err()
}

// postSeries posts count messages on tag, with ids from 0.
func postSeries(c *spindle.Conn, tag spindle.Tag, count int, size func(int) int) []*spindle.Request {
	requests := make([]*spindle.Request, count)
	for id := range requests {
		requests[id] = c.PostSend(tag, harness.Payload(id, size(id)))
	}
	return requests
}

func sendSeries(s *side, c *spindle.Conn, tag spindle.Tag, count int, size func(int) int) {
	for id := range count {
		send(s, c, tag, id, size(id))
	}
}

func recvSeries(s *side, r receiver, tag spindle.Tag, count int, size func(int) int) {
	var buf []byte
	for id := range count {
		if len(buf) < size(id) {
			buf = make([]byte, size(id))
		}
		status, err := r.Recv(s.Ctx, tagged(tag), buf)
		requireWhole(s, status, err, buf, id, size(id))
	}
}

func always(size int) func(int) int { return func(int) int { return size } }

// exhausting is more messages than minBudget has envelopes for.
const exhausting = 4000

// exhaust uses up all the credit of a connection whose peer has minBudget and
// takes nothing. recvExhausting takes the messages.
func exhaust(s *side, c *spindle.Conn, tag spindle.Tag) []*spindle.Request {
	requests := postSeries(c, tag, exhausting, always(100))
	requirePending(s, requests[exhausting-1])
	return requests
}

func recvExhausting(s *side, r receiver, tag spindle.Tag) {
	recvSeries(s, r, tag, exhausting, always(100))
}

const (
	tagPing spindle.Tag = 1000 + iota
	tagPong
)

// ping and pong bounce messages of mixed sizes, to show that a connection works.
func ping(s *side, c *spindle.Conn, rounds int) {
	for id := range rounds {
		send(s, c, tagPing, id, mixedSize(id))
		recv(s, c, tagged(tagPong), id, mixedSize(id))
	}
}

func pong(s *side, c *spindle.Conn, rounds int) {
	for id := range rounds {
		recv(s, c, tagged(tagPing), id, mixedSize(id))
		send(s, c, tagPong, id, mixedSize(id))
	}
}

// transfer is a large message whose progress a test can see. Its memory is
// unmapped as soon as it ends, so a late access by the library crashes.
type transfer struct {
	*spindle.Request
	data []byte
	free func()
}

func sendTransfer(s *side, c *spindle.Conn, tag spindle.Tag, size int) transfer {
	data, free := s.Reserve(size)
	data[0] = 1
	return transfer{c.PostSend(tag, data), data, free}
}

func recvTransfer(s *side, r receiver, tag spindle.Tag, size int) transfer {
	data, free := s.Reserve(size)
	return transfer{r.PostRecv(tagged(tag), data), data, free}
}

func awaitFirstByte(s *side, buf []byte) {
	s.Until("the first byte of a transfer", func() bool { return buf[0] != 0 })
}

func (x transfer) end(s *side) (spindle.Status, error) {
	status, err := x.Wait(s.Ctx)
	require.NoError(s, s.Ctx.Err())
	x.free()
	return status, err
}

func (x transfer) fails(s *side, want error) spindle.Status {
	status, err := x.end(s)
	require.ErrorIs(s, err, want)
	return status
}

func eagerLimit(limit int) func(*side, *spindle.Config) {
	return func(s *side, c *spindle.Config) { c.EagerLimits = map[string]int{s.Plugin.Name: limit} }
}

// eachPollMode runs f in a subtest for each.
func eachPollMode(t *testing.T, f func(*testing.T, spindle.PollMode)) {
	for _, mode := range []spindle.PollMode{spindle.PollAdaptive, spindle.PollSpin, spindle.PollSleep} {
		t.Run(mode.String(), func(t *testing.T) { f(t, mode) })
	}
}
