package faults

import (
	"flag"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var cuts = flag.Int("cuts", 40, "how many times to cut a link")

// cutScene plays harm on the main side, which listens behind a cutter, and
// endure on the peer. Then the connection must close in order.
func cutScene(t *testing.T, only []string, harm func(*side, *cutter), endure func(*side)) {
	for name, key := range map[string]string{"plain": "", "key": key} {
		t.Run(name, func(t *testing.T) {
			scene{
				Config: spindle.Config{Reconnect: forever, Key: key}, Tune: hush,
				Only: only, Apart: true, Unconnected: true, Limit: limitFor(*cuts, time.Second/4),
			}.Run(t, func(s *side) {
				listener := listen(s, harness.Loopback)
				c := newCutter(s, listener.Addr())
				defer c.close()
				harness.Tell(s.Line, "address", c.addr())
				s.Conn = accept(s, listener)
				s.Sync("connected")
				harm(s, c)
				s.Sync("finished")
				require.NoError(s, s.Conn.Close())
				// A close that has returned must need no more of this side.
				c.retarget("")
				s.Sync("closed")
			}, func(s *side) {
				s.Conn = dial(s, harness.Hear[string](s.Line, "address"))
				s.Sync("connected")
				endure(s)
				s.Sync("finished")
				_, err := s.Conn.Recv(s.Ctx, spindle.AnyTag, nil)
				require.ErrorIs(s, err, io.EOF)
				require.NoError(s, s.Conn.Close())
				s.Sync("closed")
			})
		})
	}
}

func endureCuts(s *side) {
	st := newStream(s, s.Conn)
	s.Await("begin")
	st.start(0)
	s.Await("cuts are over")
	st.finish()
	s.Logf("healed %d times; all came: %v", s.Conn.Reconnects(), st)
}

func randomCut(r *rand.Rand, within [2]int) *cut {
	direction := r.IntN(2)
	return &cut{direction: direction, after: r.IntN(within[direction]), reset: r.IntN(2) == 0}
}

func TestCutsAtRandomBytesLoseNothing(t *testing.T) {
	const handshakeEvery = 5
	cutScene(t, []string{"tcp"}, func(s *side, c *cutter) {
		r, planned, began := random(), 0, time.Now()
		c.follow(func(handshake [2]int) *cut {
			planned++
			switch {
			case c.tally.cuts() >= *cuts:
				return nil
			case planned%handshakeEvery == 0:
				return randomCut(r, handshake)
			}
			// From a few frames to a few large messages.
			span := 4 * kib << r.IntN(10)
			cut := randomCut(r, [2]int{span, span})
			cut.after += handshake[cut.direction]
			return cut
		})
		st := newStream(s, s.Conn)
		s.Signal("begin")
		st.start(0)
		s.Until("the last cut", func() bool { return c.counts().cuts() >= *cuts || s.Conn.Err() != nil })
		st.awaitTraffic()
		s.Signal("cuts are over")
		st.finish()

		tally := c.counts()
		require.Positive(s, s.Conn.Reconnects())
		require.True(s, tally.early > 0 || *cuts < 2*handshakeEvery, "no cut fell in a handshake")
		s.Logf("%d cuts in %v (%d resets, %d closes; %d in a handshake); healed %d times; all came: %v; seed %d",
			tally.cuts(), time.Since(began).Round(time.Millisecond), tally.resets, tally.closes, tally.early, s.Conn.Reconnects(), st, *seed)
	}, endureCuts)
}

// On shm the socket carries nothing, but its end breaks the link all the same.
func TestCutsAtRandomMomentsLoseNothingOnAnyPlugin(t *testing.T) {
	cutScene(t, nil, func(s *side, c *cutter) {
		r, count := random(), max(*cuts/4, 1)
		st := newStream(s, s.Conn)
		s.Signal("begin")
		st.start(0)
		for range count {
			time.Sleep(upTo(r, 5*time.Millisecond))
			cutAndHeal(s, c, s.Conn, r.IntN(2) == 0)
		}
		st.awaitTraffic()
		s.Signal("cuts are over")
		st.finish()
		require.GreaterOrEqual(s, c.counts().cuts(), count)
		require.Equal(s, s.Plugin.Name, s.Conn.Plugin())
		s.Logf("%d cuts; healed %d times; all came: %v; seed %d", c.counts().cuts(), s.Conn.Reconnects(), st, *seed)
	}, endureCuts)
}

func cutAndHeal(s *side, c *cutter, conn *spindle.Conn, reset bool) {
	before := conn.Reconnects()
	c.cutNow(reset)
	s.Until("the link to heal", func() bool { return conn.Reconnects() > before || conn.Err() != nil })
	require.NoError(s, conn.Err())
}

func TestCutsInTheMiddleOfALargeMessageLoseNothing(t *testing.T) {
	const size, span = 24 * mib, 4 * mib
	swap := func(s *side, ours, theirs int) {
		buf := make([]byte, size)
		in, out := s.Conn.PostRecv(spindle.AnyTag, buf), s.Conn.PostSend(0, harness.Payload(ours, size))
		require.NoError(s, spindle.WaitAll(s.Ctx, in, out))
		require.NoError(s, harness.Check(buf, theirs))
	}
	cutScene(t, []string{"tcp"}, func(s *side, c *cutter) {
		r := random()
		c.follow(func([2]int) *cut { return randomCut(r, [2]int{span, span}) })
		s.Signal("begin")
		swap(s, 1, 2)
		s.Await("whole")
		count := c.spare()
		require.Positive(s, count)
		require.Positive(s, s.Conn.Reconnects())
		s.Logf("%d cuts during one message of %d MiB each way; healed %d times; seed %d", count, size/mib, s.Conn.Reconnects(), *seed)
	}, func(s *side) {
		s.Await("begin")
		swap(s, 2, 1)
		s.Signal("whole")
	})
}
