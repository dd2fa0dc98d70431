package promises

// Promise 1: exactly once, whole, matched in order.

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// The geometry of the shared-memory rings.
const (
	ringLine    = 64
	ringHeader  = 24
	ringSize    = 128 * kib
	bulkFrom    = 8 * kib
	bulkRing    = mib
	guardLength = 64
)

// edgeSizes returns every size up to a few lines, and those around each
// threshold and power of two, with and without room for a header.
func edgeSizes(eager int) []int {
	var sizes []int
	for size := range 4 * ringLine {
		sizes = append(sizes, size)
	}
	edges := []int{eager, bulkFrom, ringSize, plugins.MaxFrame, bulkRing, 2 * bulkRing}
	for edge := 512; edge < bulkRing; edge *= 2 {
		edges = append(edges, edge)
	}
	edges = slices.DeleteFunc(edges, func(edge int) bool { return edge > scaled(2*bulkRing, plugins.MaxFrame) })
	for _, edge := range edges {
		for _, less := range []int{0, ringHeader, ringLine} {
			sizes = append(sizes, edge-less-1, edge-less, edge-less+1)
		}
	}
	slices.Sort(sizes)
	return slices.DeleteFunc(slices.Compact(sizes), func(size int) bool { return size < 0 })
}

// guarded is a receive buffer followed by bytes that nothing may write.
type guarded []byte

func newGuarded(size int) guarded { return make(guarded, size+guardLength) }

func (g guarded) buf() []byte { return g[:len(g)-guardLength] }

func (g guarded) requireIntact(s *side) {
	require.True(s, bytes.Equal(g[len(g)-guardLength:], make([]byte, guardLength)), "written past a buffer of %d bytes", len(g.buf()))
}

// eachArrival sends each batch of sizes with the receives posted first, with the
// receives posted once the messages are known to the receiver, and once their
// sends have completed, by which time the payloads lie in its budget.
func eachArrival(t *testing.T, sc scene, batches func(*side) [][]int) {
	for _, arrival := range []string{"posted", "unexpected", "buffered"} {
		t.Run(arrival, func(t *testing.T) {
			sc.Run(t, func(s *side) {
				for _, sizes := range batches(s) {
					if arrival != "posted" {
						s.Sync("go")
						s.Await("sent")
						awaitUnmatched(s, s.Conn, len(sizes))
					}
					bufs, requests := make([]guarded, len(sizes)), make([]*spindle.Request, len(sizes))
					for id, size := range sizes {
						bufs[id] = newGuarded(size)
						requests[id] = s.Conn.PostRecv(spindle.AnyTag, bufs[id].buf())
					}
					if arrival == "posted" {
						s.Sync("go")
						s.Await("sent")
					}
					for id, size := range sizes {
						status := posted{requests[id], bufs[id]}.gets(s, id, size)
						require.True(s, status.Tag == spindle.Tag(id) && status.Conn == s.Conn, "status of message %d", id)
						bufs[id].requireIntact(s)
					}
					assertNothingQueued(s, s.Conn)
				}
			}, func(s *side) {
				for _, sizes := range batches(s) {
					s.Sync("go")
					requests := make([]*spindle.Request, len(sizes))
					for id, size := range sizes {
						requests[id] = s.Conn.PostSend(spindle.Tag(id), harness.Payload(id, size))
					}
					if arrival == "buffered" {
						require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
					}
					s.Signal("sent")
					require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
				}
			})
		})
	}
}

// batched cuts sizes into runs that fit well within the default budget.
func batched(sizes []int) [][]int {
	var batches [][]int
	start, total := 0, 0
	for i, size := range sizes {
		if total += size; total > 4*mib || i == len(sizes)-1 {
			batches = append(batches, sizes[start:i+1])
			start, total = i+1, 0
		}
	}
	return batches
}

func TestEverySizeAroundEachThresholdArrivesWhole(t *testing.T) {
	for name, tune := range map[string]func(*side, *spindle.Config){
		"default": nil, "nothing eager": eagerLimit(0), "most eager": eagerLimit(plugins.MaxFrame),
	} {
		t.Run(name, func(t *testing.T) {
			eachArrival(t, scene{Tune: tune}, func(s *side) [][]int { return batched(edgeSizes(s.EagerLimit())) })
		})
	}
}

func TestMessagesStayWholeWhereTheRingsWrap(t *testing.T) {
	eachArrival(t, scene{}, func(s *side) [][]int {
		const firstLine = ringLine - ringHeader
		var batches [][]int
		for _, size := range []int{
			0, firstLine, firstLine + 1, firstLine + ringLine + 1, 1000, bulkFrom - 1, bulkFrom,
			bulkFrom + 1, s.EagerLimit(), s.EagerLimit() + 1, bulkRing/3 + 1,
		} {
			ring := ringSize
			if size > bulkFrom {
				ring = bulkRing
			}
			// The short messages in between move the place where the ring's end
			// falls within a message.
			var sizes []int
			for total := 0; total < scaled(3*ring, ring/4); total += size + ringLine {
				sizes = append(sizes, size)
				if len(sizes)%7 == 0 {
					sizes = append(sizes, len(sizes)%200)
				}
			}
			batches = append(batches, sizes)
		}
		return batches
	})
}

func TestAReceiveGetsTheEarlierMessageWhateverTheSizes(t *testing.T) {
	count := mixedCount(400)
	scene{}.Run(t, func(s *side) {
		recvSeries(s, s.Conn, 1, count, mixedSize)
		assertNothingQueued(s, s.Conn)
	}, func(s *side) {
		require.NoError(s, spindle.WaitAll(s.Ctx, postSeries(s.Conn, 1, count, mixedSize)...))
	})
}

func TestAMaskPicksTheEarliestMessageThatFitsIt(t *testing.T) {
	const top = spindle.Tag(1) << 63
	tags := []spindle.Tag{0x11, 0x21, 0x12, top | 0x11, 0x22, 0x11, ^spindle.Tag(0), 0}
	scene{}.Run(t, func(s *side) {
		awaitUnmatched(s, s.Conn, len(tags))
		for _, step := range []struct {
			match spindle.Match
			id    int
		}{
			{spindle.Match{}, 7},
			{spindle.Match{Tag: 0x2f, Ignore: 0x0f}, 1}, // ignored bits of Tag do not count
			{spindle.Match{Tag: 0x02, Ignore: 0xf0}, 2},
			{spindle.Match{Tag: top, Ignore: ^top}, 3},
			{tagged(0x11), 0},
			{tagged(^spindle.Tag(0)), 6},
			{spindle.AnyTag, 4},
			{tagged(0x11), 5},
		} {
			assert.Equal(s, tags[step.id], recv(s, s.Conn, step.match, step.id, mixedSize(step.id)).Tag)
		}
	}, func(s *side) {
		for id, tag := range tags {
			send(s, s.Conn, tag, id, mixedSize(id))
		}
	})
}

func TestTheEarlierPostedReceiveWinsOnConnectionOrNode(t *testing.T) {
	count := mixedCount(120)
	matches := []spindle.Match{tagged(0x15), spindle.AnyTag, {Tag: 0x10, Ignore: 0x0f}, {Tag: 0x05, Ignore: 0xf0}}
	scene{}.Run(t, func(s *side) {
		r, receivers := random(0), []receiver{s.Conn, s.Node}
		other := post(s.Node, tagged(0x16), 0)
		receives := make([]posted, count)
		for id := range receives {
			receives[id] = post(receivers[r.IntN(2)], matches[r.IntN(len(matches))], mixedSize(id))
		}
		s.Signal("posted")
		for id, p := range receives {
			assert.Same(s, s.Conn, p.gets(s, id, mixedSize(id)).Conn)
		}
		assert.True(s, other.Cancel(), "a receive for another tag was matched")
	}, func(s *side) {
		s.Await("posted")
		sendSeries(s, s.Conn, 0x15, count, mixedSize)
	})
}

func TestANodeWideReceiveKeepsEachConnectionsOrder(t *testing.T) {
	const peers = 3
	count := mixedCount(200)
	scene{Peers: peers}.Run(t, func(s *side) {
		next, buf := map[*spindle.Conn]int{}, make([]byte, announced)
		for range peers * count {
			status, err := s.Node.Recv(s.Ctx, spindle.AnyTag, buf)
			id := next[status.Conn]
			requireWhole(s, status, err, buf, id, mixedSize(id))
			require.Same(s, s.Peers[status.Tag].Conn, status.Conn)
			next[status.Conn]++
		}
		assertNothingQueued(s, s.Node)
	}, func(s *side) {
		sendSeries(s, s.Conn, spindle.Tag(s.Index), count, mixedSize)
	})
}

func TestAConnectionsReceiveTakesNoOtherConnectionsMessage(t *testing.T) {
	scene{Peers: 2}.Run(t, func(s *side) {
		first := post(s.Conn, spindle.AnyTag, 8)
		s.Peers[1].Signal("go")
		awaitUnmatched(s, s.Peers[1].Conn, 1)
		assertNothingQueued(s, s.Conn)
		s.Peers[0].Signal("go")
		first.gets(s, 0, 8)
		recv(s, s.Peers[1].Conn, spindle.AnyTag, 1, 8)
	}, func(s *side) {
		s.Await("go")
		send(s, s.Conn, 1, s.Index, 8)
	})
}

func TestALargeTransferDoesNotHoldUpLaterMessages(t *testing.T) {
	const count = 16
	scene{}.Run(t, func(s *side) {
		large := recvTransfer(s, s.Conn, 1, endless)
		awaitFirstByte(s, large.data)
		s.Signal("under way")
		recvSeries(s, s.Conn, 2, count, always(100))
		assert.False(s, isDone(large.Request), "the small messages waited for the large one")
		s.Sync("overtaken")
		s.Conn.Abort()
		large.fails(s, spindle.ErrClosed)
	}, func(s *side) {
		large := sendTransfer(s, s.Conn, 1, endless)
		s.Await("under way")
		sendSeries(s, s.Conn, 2, count, always(100))
		s.Sync("overtaken")
		large.fails(s, spindle.ErrPeerLost)
	})
}
