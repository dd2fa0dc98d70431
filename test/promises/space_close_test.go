package promises

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// These scenes are Apart, since two sides on one node would close each other's space.

func TestClosingASpaceFailsItsCallsAndWhatWasAcceptedArrives(t *testing.T) {
	scene{Apart: true}.Run(t, func(s *side) {
		space, c := s.Node.Space("a"), in(s, "a")
		sendSeries(s, c, 1, len(mixedSizes), mixedSize)
		pending := []*spindle.Request{space.PostRecv(spindle.AnyTag, nil), c.PostRecv(spindle.AnyTag, nil), c.PostSendSync(2, nil)}
		s.Go(func() { assert.ErrorIs(s, errorOf(space.Probe(s.Ctx, spindle.AnyTag)), spindle.ErrClosed) })
		space.Close()
		space.Close()
		for _, r := range pending {
			assert.ErrorIs(s, outcome(s, r), spindle.ErrClosed)
		}
		for _, c := range []*spindle.Conn{c, in(s, "a")} {
			assertSendsFail(s, c, spindle.ErrClosed)
			assertReceivesFail(s, c, spindle.ErrClosed)
		}
		s.Node.Space("").Close()
		ping(s, s.Conn, 2)
	}, func(s *side) {
		pong(s, s.Conn, 2)
		recvSeries(s, in(s, "a"), 1, len(mixedSizes), mixedSize)
		assertNothingQueued(s, in(s, "a"))
	})
}

func TestAClosedSpaceDiscardsItsMessagesAndGivesBackTheBudget(t *testing.T) {
	sendEachKind := func(s *side, c *spindle.Conn) []*spindle.Request {
		loan, err := c.Loan(100 * kib)
		require.NoError(s, err)
		require.NoError(s, loan.Send(s.Ctx, 1))
		return append(postSeries(c, 1, len(mixedSizes), mixedSize), c.PostSendSync(1, nil), c.PostSend(1, make([]byte, 2*mib)))
	}
	scene{Apart: true, Config: spindle.Config{ConnBudget: mib}}.Run(t, func(s *side) {
		awaitUnmatched(s, s.Conn, len(mixedSizes)+3)
		s.Node.Space("a").Close()
		s.Signal("closed")
		s.Await("sent")
		assert.Zero(s, s.Conn.Stats().UnmatchedMessages)
		assert.Zero(s, s.Conn.Stats().UnmatchedBytes)
		s.Signal("looked")
		s.Await("filled")
		recv(s, s.Conn, tagged(1), 0, mib/2)
	}, func(s *side) {
		waiting := sendEachKind(s, in(s, "a"))
		s.Await("closed")
		require.NoError(s, spindle.WaitAll(s.Ctx, waiting...))
		for range 8 {
			require.NoError(s, spindle.WaitAll(s.Ctx, sendEachKind(s, in(s, "a"))...))
		}
		require.NoError(s, s.Conn.Flush(s.Ctx))
		s.Signal("sent")
		s.Await("looked")
		send(s, s.Conn, 1, 0, mib/2) // returns only if the budget has room for it
		s.Signal("filled")
	})
}

func TestASenderThatIsAllItsClosedSpacesAheadWaitsAndGoesOn(t *testing.T) {
	const ahead, total = 1023, 2500
	scene{Apart: true}.Run(t, func(s *side) {
		for id := range total {
			space := s.Node.Space(strconv.Itoa(id))
			if id == ahead {
				assert.ErrorIs(s, space.On(s.Conn).TrySend(1, nil), spindle.ErrWouldBlock)
			}
			r := space.On(s.Conn).PostSend(1, harness.Payload(id, 8))
			if id == ahead {
				requirePending(s, r)
				s.Signal("stuck")
			}
			require.NoError(s, outcome(s, r))
			space.Close()
		}
	}, func(s *side) {
		s.Await("stuck")
		for id := range total {
			space := s.Node.Space(strconv.Itoa(id))
			if recv(s, space, tagged(1), id, 8); id%2 == 0 {
				space.Close()
			}
		}
	})
}
