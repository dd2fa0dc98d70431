package promises

// Promise 2: Send returns when its data may be reused, nothing is dropped, and
// memory stays bounded.

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const defaultConnBudget = 16 * mib

func TestDataMayBeReusedOnceSendReturns(t *testing.T) {
	count := mixedCount(80)
	scene{}.Run(t, func(s *side) {
		buf := make([]byte, announced)
		for _, tag := range []spindle.Tag{1, 2} {
			for id := range count {
				data := buf[:mixedSize(id)]
				harness.Fill(data, id)
				require.NoError(s, s.Conn.Send(s.Ctx, tag, data))
				clear(data)
			}
		}
		s.Signal("sent")
	}, func(s *side) {
		recvSeries(s, s.Conn, 1, count, mixedSize)
		s.Await("sent")
		recvSeries(s, s.Conn, 2, count, mixedSize)
	})
}

func TestBothMaySendFourMiBAndThenReceive(t *testing.T) {
	// The rounds add up to more than the budget, which must come back each time.
	both := func(s *side) {
		for id := range 6 {
			send(s, s.Conn, 1, id, 4*mib)
			recv(s, s.Conn, tagged(1), id, 4*mib)
		}
	}
	scene{}.Run(t, both, both)
}

func TestSendDoesNotWaitForAReceiveWithinTheBudget(t *testing.T) {
	total := scaled(12*mib, 3*mib)
	for name, size := range map[string]int{"eager": 2 * kib, "announced": mib, "one": total} {
		t.Run(name, func(t *testing.T) {
			count := total / size
			scene{}.Run(t, func(s *side) {
				sendSeries(s, s.Conn, 1, count, always(size))
				s.Signal("sent")
			}, func(s *side) {
				s.Await("sent")
				recvSeries(s, s.Conn, 1, count, always(size))
			})
		})
	}
}

func TestALaterMessageIsMatchedPastTheBudget(t *testing.T) {
	const budget = mib
	for name, size := range map[string]int{"eager": 10 * kib, "announced": announced} {
		t.Run(name, func(t *testing.T) {
			count := scaled(200, 2*budget/size)
			scene{Config: spindle.Config{ConnBudget: budget}}.Run(t, func(s *side) {
				recv(s, s.Conn, tagged(3), 3, 2*budget)
				recv(s, s.Conn, tagged(2), 2, 8)
				stats := s.Conn.Stats()
				assert.Equal(s, count, stats.UnmatchedMessages)
				assert.LessOrEqual(s, stats.UnmatchedBytes, budget)
				s.Sync("payloads wait at the sender")
				recvSeries(s, s.Conn, 1, count, always(size))
			}, func(s *side) {
				requests := postSeries(s.Conn, 1, count, always(size))
				small := s.Conn.PostSend(2, harness.Payload(2, 8))
				send(s, s.Conn, 3, 3, 2*budget)
				require.NoError(s, outcome(s, small))
				requirePending(s, requests[count-1])
				s.Sync("payloads wait at the sender")
				require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
			})
		})
	}
}

func TestSendWaitsWhenNoEnvelopeIsLeft(t *testing.T) {
	scene{Config: spindle.Config{ConnBudget: minBudget}}.Run(t, func(s *side) {
		requests := exhaust(s, s.Conn, 1)
		assert.ErrorIs(s, s.Conn.Send(within(s, moment), 2, nil), context.DeadlineExceeded)
		assert.ErrorIs(s, s.Conn.TrySend(2, nil), spindle.ErrWouldBlock)
		assert.Positive(s, s.Conn.Stats().QueuedSends)
		s.Signal("exhausted")
		send(s, s.Conn, 3, 3, 8)
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	}, func(s *side) {
		s.Await("exhausted")
		stats := s.Conn.Stats()
		assert.LessOrEqual(s, stats.UnmatchedBytes, minBudget)
		assert.Less(s, stats.UnmatchedMessages, exhausting)
		recvExhausting(s, s.Conn, 1)
		recv(s, s.Conn, spindle.AnyTag, 3, 8)
	})
}

func TestControlFramesNeedNoCredit(t *testing.T) {
	scene{Config: spindle.Config{ConnBudget: minBudget}}.Run(t, func(s *side) {
		requests := exhaust(s, s.Conn, 1)
		s.Signal("exhausted")
		// Each of these needs a frame from us, who may send no message.
		require.NoError(s, s.Conn.Flush(s.Ctx))
		recv(s, s.Conn, tagged(2), 2, mib)
		recv(s, s.Conn, tagged(3), 3, 8)
		recvSeries(s, s.Conn, 4, 1000, always(kib))
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	}, func(s *side) {
		s.Await("exhausted")
		send(s, s.Conn, 2, 2, mib)
		require.NoError(s, s.Conn.SendSync(s.Ctx, 3, harness.Payload(3, 8)))
		sendSeries(s, s.Conn, 4, 1000, always(kib))
		require.NoError(s, s.Conn.Flush(s.Ctx))
		recvExhausting(s, s.Conn, 1)
	})
}

func TestConnectionsShareTheNodesBudget(t *testing.T) {
	const peers, budget, count, size = 4, 8 * mib, 100, 100 * kib
	scene{Peers: peers, Config: spindle.Config{NodeBudget: budget}}.Run(t, func(s *side) {
		held := func() (total int) {
			for _, p := range s.Peers {
				total += p.Conn.Stats().UnmatchedBytes
			}
			return total
		}
		s.Until("the budget to fill", func() bool { return held() > budget/2 })
		s.Sync("stalled")
		// Each connection has its reserve, whatever the others hold.
		assert.LessOrEqual(s, held(), budget+peers*minBudget)
		for _, p := range s.Peers {
			recvSeries(s, p.Conn, 1, count, always(size))
		}
	}, func(s *side) {
		requests := postSeries(s.Conn, 1, count, always(size))
		requirePending(s, requests[count-1])
		s.Sync("stalled")
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	})
}

func TestAFloodOfTwoGiBStaysWithinTheBudgetAndIsAllReceived(t *testing.T) {
	sizes := []int{100, 5 * kib, 17 * kib, 65 * kib, 260 * kib, 900 * kib}
	size := func(id int) int { return sizes[id%len(sizes)] }
	flood, count := scaled(2*gib, 2*defaultConnBudget), 0
	if harness.Race {
		flood /= 8 // the detector takes most of a minute over the whole
	}
	for total := 0; total < flood; count++ {
		total += size(count)
	}
	scene{}.Run(t, func(s *side) {
		buf := make([]byte, mib)
		harness.Fill(buf, 0)
		heap, resident := harness.LiveHeap(), s.PeakRSS()
		s.Signal("measured")
		s.Until("the budget to fill", func() bool { return s.Conn.Stats().UnmatchedBytes > defaultConnBudget/2 })
		s.Await("stalled")

		charged := s.Conn.Stats().UnmatchedBytes
		heap, resident = harness.LiveHeap()-heap, s.PeakRSS()-resident
		s.Logf("charged %d KiB; the heap grew by %d KiB, the resident set by %d KiB", charged/kib, heap/kib, resident/kib)
		assert.LessOrEqual(s, charged, defaultConnBudget)
		// The allocator rounds sizes up, and the rings are not in the budget.
		allowed := defaultConnBudget * 5 / 4
		if s.Plugin.OneNode {
			allowed += count * kib // the sender's requests are in this heap too
		}
		assert.LessOrEqual(s, heap, allowed)
		if !harness.Race { // the detector's shadow memory is resident too
			assert.LessOrEqual(s, resident, 2*allowed)
		}

		for id := range count {
			status, err := s.Conn.Recv(s.Ctx, spindle.AnyTag, buf)
			requireWhole(s, status, err, buf, id, size(id))
			charged = max(charged, s.Conn.Stats().UnmatchedBytes)
		}
		assert.LessOrEqual(s, charged, defaultConnBudget, "while draining")
		assert.Zero(s, s.Conn.Stats().UnmatchedBytes)
	}, func(s *side) {
		s.Await("measured")
		requests := postSeries(s.Conn, 1, count, size)
		require.ErrorIs(s, spindle.WaitAll(within(s, 300*time.Millisecond), requests...), context.DeadlineExceeded)
		s.Signal("stalled")
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	})
}
