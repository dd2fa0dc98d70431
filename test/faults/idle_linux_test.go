package faults

import (
	"flag"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var conns = flag.Int("conns", 200, "how many connections to make to one node")

const (
	// givenBackAfter is when an idle connection has given its pages back, with the
	// default PeerTimeout: 5 s, which begin and end at looks 2.5 s apart.
	givenBackAfter = 11 * time.Second
	// idleTarget is for both ends of a connection together.
	idleTarget = 64 * kib
	// fixedCosts is allowed for what two nodes take once they are in use, unless
	// there are manyConns to share it.
	fixedCosts = 16 * mib
	manyConns  = 2000
)

// echoSizes makes each connection use every ring and buffer that it has.
var echoSizes = []int{8, 3000, 12 * kib, 100 * kib}

// footprint is what the two ends use before their connections, right after
// traffic on them, and when they are idle.
type footprint struct{ Before, Busy, Idle usage }

func TestManyConnectionsToOneNodeWorkAndAreCheapWhenIdle(t *testing.T) {
	// both plays either side: connect makes the connections, and talk uses each.
	both := func(s *side, connect func() *spindle.Conn, talk func(c *spindle.Conn, id int, buf []byte)) (f footprint) {
		buf := harness.Payload(0, 2*maxSize) // a copy, and resident from now on
		all := make([]*spindle.Conn, *conns)
		sample := func(step string) usage {
			s.Sync(step)
			defer s.Sync("measured")
			return measure(s)
		}
		talkToAll := func() {
			for id, c := range all {
				talk(c, id, buf)
			}
		}
		f.Before = sample("before")
		for id := range all {
			all[id] = connect()
		}
		talkToAll()
		f.Busy = sample("busy")
		time.Sleep(givenBackAfter)
		f.Idle = sample("idle")
		talkToAll()
		return f
	}
	scene{Apart: true, Unconnected: true, Quiet: true, Limit: limitFor(*conns, 100*time.Millisecond)}.Run(t, func(s *side) {
		listener := listen(s, harness.Loopback)
		harness.Tell(s.Line, "address", listener.Addr())
		ours := both(s, func() *spindle.Conn { return accept(s, listener) }, func(c *spindle.Conn, id int, buf []byte) {
			for _, size := range echoSizes {
				status, err := s.Node.Recv(s.Ctx, spindle.AnyTag, buf)
				require.NoError(s, err)
				require.Same(s, c, status.Conn)
				require.Equal(s, size, status.N)
				require.NoError(s, c.Send(s.Ctx, spindle.Tag(id), buf[:size]))
			}
		})
		reportFootprint(s, ours, harness.Hear[footprint](s.Line, "footprint"))
	}, func(s *side) {
		addr := harness.Hear[string](s.Line, "address")
		harness.Tell(s.Line, "footprint", both(s, func() *spindle.Conn { return dial(s, addr) }, func(c *spindle.Conn, id int, buf []byte) {
			for _, size := range echoSizes {
				require.NoError(s, c.Send(s.Ctx, 0, harness.Payload(id, size)))
				clear(buf[:size])
				_, err := c.Recv(s.Ctx, spindle.Match{Tag: spindle.Tag(id)}, buf[:size])
				require.NoError(s, err)
				require.NoError(s, harness.Check(buf[:size], id))
			}
		}))
	})
}

func reportFootprint(s *side, listener, dialler footprint) {
	each := func(total int) float64 { return float64(total) / float64(*conns) }
	var busy, idle, shared int
	for i, f := range []footprint{listener, dialler} {
		was, is := f.Before, f.Idle
		s.Logf("per idle connection at the %s: %.1f KiB private (%.1f live heap, %.1f stacks), %.1f KiB of page tables, %.1f descriptors, %.1f goroutines",
			[]string{"listener", "dialler"}[i], each(is.Private-was.Private)/kib, each(is.Heap-was.Heap)/kib, each(is.Stacks-was.Stacks)/kib,
			each(is.PageTables-was.PageTables)/kib, each(is.Descriptors-was.Descriptors), each(is.Goroutines-was.Goroutines))
		require.GreaterOrEqual(s, is.Descriptors-was.Descriptors, *conns, "the connections were open")
		busy += f.Busy.Private + f.Busy.Shared - was.Private - was.Shared
		idle += is.Private + is.Shared - was.Private - was.Shared
		shared += is.Shared - was.Shared
	}
	s.Logf("%d connections worked before and after %v idle. Resident per connection, both ends together: %.1f KiB idle (%.1f shared, counted once), %.1f KiB after traffic",
		*conns, givenBackAfter, each(idle)/kib, each(shared)/kib, each(busy)/kib)
	limit := *conns * idleTarget
	if *conns < manyConns {
		limit += fixedCosts
	}
	if !harness.Race { // most of the memory would be the detector's
		assert.Less(s, idle, limit, "resident bytes of %d idle connections", *conns)
	}
}
