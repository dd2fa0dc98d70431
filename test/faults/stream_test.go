package faults

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const (
	maxSize = mib
	// endMark, plus the number of messages before it, is the tag that ends an exchange.
	endMark spindle.Tag = 1 << 63
	// burst is how many messages go between two rests.
	burst = 8
	// gentle is a rest that leaves the cores to others while a test waits for a timeout.
	gentle = 5 * time.Millisecond
)

// series is one direction's messages. Their tags count from 0, and their sizes
// and bytes follow from the series and the tag, so a receiver notices any that
// is missing, doubled, misplaced, damaged or someone else's.
type series uint32

func newSeries(from, to string, id int) series {
	return series(crc32.ChecksumIEEE(fmt.Appendf(nil, "%d %s %s %d", *seed, from, to, id)))
}

// sizeClasses covers each way that a message can travel.
var sizeClasses = [...]int{
	0, 8, 40, 40, 40, 40, 64, 64, 64, 64, 200, 200, 200, 200, kib, kib, kib, kib, kib, kib,
	8 * kib, 8 * kib, 8 * kib, 8 * kib, 20 * kib, 20 * kib, 20 * kib, 70 * kib, 70 * kib, 150 * kib, 300 * kib, maxSize,
}

func (x series) size(n int) int {
	r := rand.NewPCG(uint64(x), uint64(n)).Uint64()
	return int(r>>32) % (sizeClasses[r%uint64(len(sizeClasses))] + 1)
}

func (x series) message(n int) []byte { return harness.Payload(int(x)+n, x.size(n)) }

// stream is one end of a connection that carries a series each way.
type stream struct {
	s       *side
	conn    *spindle.Conn
	peer    string
	out, in series
	buf     []byte

	sent, received, receivedBytes atomic.Int64
	marks                         int // end marks received

	// Of the current exchange. The errors are read after running.Wait.
	running          sync.WaitGroup
	stop             atomic.Bool
	sendErr, recvErr error
}

func newStream(s *side, c *spindle.Conn) *stream { return newStreamTo(s, c, c.PeerName(), 0) }

// newStreamTo needs the same id at both ends.
func newStreamTo(s *side, c *spindle.Conn, peer string, id int) *stream {
	us := s.Node.Name()
	return &stream{s: s, conn: c, peer: peer, out: newSeries(us, peer, id), in: newSeries(peer, us, id), buf: make([]byte, maxSize)}
}

// start begins an exchange, which lasts until finish or an error. The sender
// rests between bursts.
func (st *stream) start(rest time.Duration) {
	st.stop.Store(false)
	st.begin(func(sent int) bool {
		if sent > 0 && sent%burst == 0 {
			time.Sleep(rest)
		}
		return sent == 0 || !st.stop.Load()
	})
}

// startFew begins an exchange in which this end sends count messages.
func (st *stream) startFew(count int) { st.begin(func(sent int) bool { return sent < count }) }

// exchange is a whole one, of count messages from this end.
func (st *stream) exchange(count int) {
	st.startFew(count)
	st.finish()
}

func (st *stream) begin(more func(sent int) bool) {
	st.running.Go(func() { st.sendErr = st.send(more) })
	st.running.Go(func() { st.recvErr = st.receive() })
}

func (st *stream) send(more func(sent int) bool) error {
	for i := 0; more(i); i++ {
		n := int(st.sent.Load())
		if err := st.conn.Send(st.s.Ctx, spindle.Tag(n), st.out.message(n)); err != nil {
			return err
		}
		st.sent.Add(1)
	}
	return st.conn.Send(st.s.Ctx, endMark+spindle.Tag(st.sent.Load()), nil)
}

func (st *stream) receive() error {
	for {
		status, err := st.conn.Recv(st.s.Ctx, spindle.AnyTag, st.buf)
		if err != nil {
			return err
		}
		n := int(st.received.Load())
		switch {
		case status.Tag == endMark+spindle.Tag(n):
			st.marks++
			return nil
		case status.Tag != spindle.Tag(n) || status.Len != st.in.size(n) || status.N != status.Len:
			err = fmt.Errorf("got tag %#x with %d of %d bytes, want %#x with %d", status.Tag, status.N, status.Len, n, st.in.size(n))
		default:
			err = harness.Check(st.buf[:status.N], int(st.in)+n)
		}
		require.NoError(st.s, err, "message %d from %s", n, st.peer)
		st.received.Add(1)
		st.receivedBytes.Add(int64(status.N))
	}
}

// awaitTraffic returns once one more message has come.
func (st *stream) awaitTraffic() {
	before := st.received.Load()
	st.s.Until("a message from "+st.peer, func() bool { return st.received.Load() > before || st.conn.Err() != nil })
	require.NoError(st.s, st.conn.Err(), "the connection to %s", st.peer)
}

// finish ends an exchange, as the other end must, and requires that all that the
// other end sent has come.
func (st *stream) finish() {
	st.stop.Store(true)
	st.running.Wait()
	require.NoError(st.s, st.sendErr, "sending to %s after %d messages", st.peer, st.sent.Load())
	require.NoError(st.s, st.recvErr, "receiving from %s after %d messages", st.peer, st.received.Load())
}

// awaitLoss requires that the exchange ends in ErrPeerLost both ways, after every
// message that had arrived whole, and that nothing follows.
func (st *stream) awaitLoss() {
	s := st.s
	st.running.Wait()
	require.ErrorIs(s, st.sendErr, spindle.ErrPeerLost, "sending to %s", st.peer)
	require.ErrorIs(s, st.recvErr, spindle.ErrPeerLost, "receiving from %s", st.peer)
	status, err := st.conn.Recv(s.Ctx, spindle.AnyTag, st.buf)
	require.ErrorIs(s, err, spindle.ErrPeerLost, "tag %#x came from %s after its loss", status.Tag, st.peer)
	require.EqualValues(s, int(st.received.Load())+st.marks, st.conn.Stats().MessagesReceived, "messages that arrived whole from %s", st.peer)
	require.ErrorIs(s, st.conn.Close(), spindle.ErrPeerLost)
}

func (st *stream) String() string {
	return fmt.Sprintf("%d messages (%d MiB) from %s", st.received.Load(), st.receivedBytes.Load()/mib, st.peer)
}

// streams are used as one.
type streams []*stream

func (all streams) each(f func(*stream)) {
	for _, st := range all {
		f(st)
	}
}

func (all streams) start(rest time.Duration) { all.each(func(st *stream) { st.start(rest) }) }

// finish stops every sender before it waits for any, since their peers wait for
// each other in another order.
func (all streams) finish() {
	all.each(func(st *stream) { st.stop.Store(true) })
	all.each((*stream).finish)
}

func (all streams) received() (count int64) {
	all.each(func(st *stream) { count += st.received.Load() })
	return count
}
