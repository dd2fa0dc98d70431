package promises

import (
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// These are the corners in which two mechanisms could wait for each other.

func TestACloseEndsWhenThePeerClosesOnWhatItStillOwes(t *testing.T) {
	scene{Config: spindle.Config{ConnBudget: minBudget, CloseTimeout: 1 << 50}}.Run(t, func(s *side) {
		require.NoError(s, s.Conn.TrySend(1, harness.Payload(1, announced)))
		require.ErrorIs(s, s.Conn.Close(), spindle.ErrClosed, "the accepted message never left")
	}, func(s *side) {
		s.Until("the peer to close", func() bool { return s.Conn.Err() != nil })
		require.NoError(s, s.Conn.Close())
	})
}

func TestHandlersThatBothReplyBeyondTheBudgetGoOn(t *testing.T) {
	both := func(s *side) {
		answered := make(chan int, 1)
		s.Node.Handle(spindle.AnyTag, func(m spindle.Message) {
			if m.Tag == 2 {
				answered <- len(m.Data)
			} else {
				assert.NoError(s, m.Reply(2, make([]byte, announced)))
			}
		})
		s.Sync("handling")
		send(s, s.Conn, 1, 0, 8)
		require.Equal(s, announced, harness.Take(s, "the answer", answered))
		s.Sync("answered")
	}
	scene{Config: spindle.Config{ConnBudget: minBudget, ReplyQueue: 4 * kib}, Apart: true}.Run(t, both, both)
}

func TestALoopOfProbesLetsHandlersRun(t *testing.T) {
	rounds := scaled(5000, 100)
	scene{Apart: true}.Run(t, func(s *side) {
		s.Node.Handle(tagged(2), func(m spindle.Message) { assert.NoError(s, m.Reply(3, nil)) })
		for i := range rounds {
			recv(s, s.Conn, tagged(1), i, 8)
			send(s, s.Conn, 1, i, 8)
		}
		for errorOf(s.Conn.TryProbe(tagged(4))) != nil {
			require.NoError(s, s.Ctx.Err())
		}
	}, func(s *side) {
		for i := range rounds {
			send(s, s.Conn, 1, i, 8)
			recv(s, s.Conn, tagged(1), i, 8)
		}
		send(s, s.Conn, 2, 0, 0)
		recv(s, s.Conn, tagged(3), 0, 0)
		send(s, s.Conn, 4, 0, 0)
	})
}

func TestAHandlerThatEndsItsGoroutineLeavesTheNodeWorking(t *testing.T) {
	const rounds = 20
	scene{Apart: true}.Run(t, func(s *side) {
		var handled atomic.Int32
		s.Node.Handle(tagged(1), func(spindle.Message) {
			handled.Add(1)
			runtime.Goexit()
		})
		for i := range int32(rounds) {
			s.Go(func() { _, _ = s.Conn.RecvMessage(within(s, moment), tagged(9)) })
			send(s, s.Conn, 2, 0, 0)
			s.Until("the handler", func() bool { return handled.Load() > i })
		}
		recv(s, s.Conn, tagged(3), 0, 8)
	}, func(s *side) {
		for range rounds {
			recv(s, s.Conn, tagged(2), 0, 0)
			send(s, s.Conn, 1, 0, 0)
		}
		send(s, s.Conn, 3, 0, 8)
	})
}

func TestTrySendSucceedsAgainOnceARefusingPeerHasRoom(t *testing.T) {
	const size = 64 * kib
	scene{
		Config: spindle.Config{ConnBudget: minBudget},
		Tune:   func(s *side, c *spindle.Config) { c.EagerLimits = map[string]int{s.Plugin.Name: size} },
	}.Run(t, func(s *side) {
		// This leaves the budget full, and the credit just short of one message.
		send(s, s.Conn, 1, 0, 150*kib)
		send(s, s.Conn, 1, 1, 1000)
		require.ErrorIs(s, s.Conn.TrySend(2, harness.Payload(2, size)), spindle.ErrWouldBlock)
		require.NoError(s, s.Conn.Flush(s.Ctx))
		s.Sync("refused")
		s.Until("credit", func() bool { return s.Conn.TrySend(2, harness.Payload(2, size)) == nil })
	}, func(s *side) {
		s.Sync("refused")
		recv(s, s.Conn, tagged(1), 0, 150*kib)
		recv(s, s.Conn, tagged(1), 1, 1000)
		recv(s, s.Conn, tagged(2), 2, size)
	})
}

func TestAnEndedConnectionCountsAgainstTheLimitUntilItIsDrained(t *testing.T) {
	scene{Config: spindle.Config{MaxConns: 1}, Apart: true}.Run(t, func(s *side) {
		s.Until("the peer to close", func() bool { return s.Conn.Err() != nil })
		_, err := s.Open("late").Dial(s.Ctx, s.Listener.Addr())
		require.ErrorContains(s, err, "SPINDLE_MAX_CONNS")
		recv(s, s.Conn, tagged(1), 0, 8)
		require.NoError(s, s.Conn.Close())
		require.NoError(s, errorOf(s.Open("later").Dial(s.Ctx, s.Listener.Addr())))
	}, func(s *side) {
		send(s, s.Conn, 1, 0, 8)
		require.NoError(s, s.Conn.Close())
	})
}
