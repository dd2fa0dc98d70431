package promises

import (
	"context"
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func assertNothingToAccept(s *side) {
	assert.ErrorIs(s, errorOf(s.Listener.Accept(within(s, moment))), context.DeadlineExceeded)
}

func TestAcceptReturnsTheOldestThatIsOpenOrHasUnreadMessages(t *testing.T) {
	// Each connection sends its number as a tag, and then meets its fate.
	fates := []struct{ closed, aborted, read bool }{
		{}, {closed: true, read: true}, {closed: true}, {read: true}, {aborted: true, read: true}, {aborted: true}, {},
	}
	scene{}.Run(t, func(s *side) {
		conns := make([]*spindle.Conn, len(fates))
		for i, fate := range fates {
			status, err := s.Node.Probe(s.Ctx, tagged(spindle.Tag(i)))
			require.NoError(s, err)
			conns[i] = status.Conn
			s.Signal("seen")
			if fate.closed || fate.aborted {
				require.Error(s, awaitEnd(s, conns[i]))
			}
			if fate.read {
				recv(s, s.Node, tagged(spindle.Tag(i)), i, 8)
			}
		}
		for i, fate := range fates {
			if fate.read && (fate.closed || fate.aborted) {
				continue
			}
			c := s.Connect()
			require.True(s, c == conns[i], "Accept should return connection %d", i)
			if !fate.read {
				recv(s, c, spindle.AnyTag, i, 8)
			}
			if fate.closed {
				assert.ErrorIs(s, recvError(s, c), io.EOF)
			}
		}
		assertNothingToAccept(s)
	}, func(s *side) {
		for i, fate := range fates {
			c := s.Dial()
			send(s, c, spindle.Tag(i), i, 8)
			s.Await("seen")
			if fate.closed {
				require.NoError(s, c.Close())
			}
			if fate.aborted {
				c.Abort()
			}
		}
	})
}

func TestConnectionsWorkWithoutAcceptAndFreeThemselves(t *testing.T) {
	conns := scaled(100, 10)
	scene{}.Run(t, func(s *side) {
		s.Node.Handle(tagged(tagPing), func(m spindle.Message) { assert.NoError(s, m.Reply(tagPong, m.Data)) })
		// The peer's Close may return before this side's end is over.
		var ended atomic.Int64
		defer s.Node.Subscribe(func(ev spindle.Event) {
			if closed, ok := ev.(spindle.Closed); ok && s.Listener.Took(closed.Conn) {
				ended.Add(1)
			}
		})()
		s.Sync("warm")
		held, heap := len(s.Holdings()), harness.LiveHeap()
		s.Signal("measured")
		s.Await("closed")
		s.Until("every connection to end", func() bool { return ended.Load() >= int64(conns) })
		s.Until("descriptors and segments to go", func() bool { return len(s.Holdings()) <= held })
		assertNothingToAccept(s)
		heap = harness.LiveHeap() - heap
		s.Logf("the heap grew by %d KiB", heap/kib)
		assert.Less(s, heap, 2*mib)
	}, func(s *side) {
		ping(s, s.Conn, 8)
		s.Sync("warm")
		s.Await("measured")
		for range conns {
			c := s.Dial()
			ping(s, c, 2)
			require.NoError(s, c.Close())
		}
		s.Signal("closed")
	})
}

func TestEachConnectionIsAcceptedOnce(t *testing.T) {
	each := scaled(4, 1)
	scene{}.Run(t, func(s *side) {
		for range goroutines {
			s.Go(func() {
				for range each {
					ping(s, s.Connect(), 1)
				}
			})
		}
		s.Wait()
		assertNothingToAccept(s)
	}, func(s *side) {
		for range goroutines * each {
			s.Go(func() { pong(s, s.Dial(), 1) })
		}
	})
}

func TestAClosedListenersConnectionsLiveOn(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		unaccepted := recv(s, s.Node, tagged(1), 1, 8).Conn
		require.NoError(s, s.Listener.Close())
		ping(s, s.Conn, 8)
		ping(s, unaccepted, 8)
	}, func(s *side) {
		c := s.Dial()
		send(s, c, 1, 1, 8)
		pong(s, s.Conn, 8)
		pong(s, c, 8)
	})
}

func TestClosingAListenerEndsAcceptAndRefusesDials(t *testing.T) {
	scene{Unconnected: true}.Run(t, func(s *side) {
		listener := listen(s, s.Node, unixPath())
		s.Go(func() { assert.ErrorIs(s, errorOf(listener.Accept(s.Ctx)), spindle.ErrClosed) })
		require.NoError(s, listener.Close())
		assert.ErrorIs(s, errorOf(listener.Accept(s.Ctx)), spindle.ErrClosed)
		harness.Tell(s.Line, "closed", listener.Addr())
	}, func(s *side) {
		addr := harness.Hear[string](s.Line, "closed")
		assert.ErrorContains(s, errorOf(s.Node.Dial(s.Ctx, addr)), addr)
	})
}
