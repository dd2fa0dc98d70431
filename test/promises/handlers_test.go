package promises

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// series is a handler that expects each connection's messages to be those of
// sendSeries with mixedSize. Its fields are plain: handlers run one at a time.
type series struct {
	s       *side
	next    map[*spindle.Conn]int
	left    int
	running atomic.Bool
	done    chan struct{}
}

func newSeries(s *side, total int) *series {
	return &series{s: s, next: map[*spindle.Conn]int{}, left: total, done: make(chan struct{})}
}

func (h *series) handle(m spindle.Message) {
	assert.False(h.s, h.running.Swap(true), "two messages are being handled at once")
	defer h.running.Store(false)
	id := h.next[m.Conn]
	h.next[m.Conn]++
	assert.Equal(h.s, mixedSize(id), len(m.Data), "message %d", id)
	assert.NoError(h.s, harness.Check(m.Data, id))
	if h.left--; h.left == 0 {
		close(h.done)
	}
	assert.GreaterOrEqual(h.s, h.left, 0, "more messages than were sent")
}

func (h *series) await() { harness.Take(h.s, "every message to be handled", h.done) }

// record adds a handler that passes on the tags it is given.
func record(node *spindle.Node, m spindle.Match) (tags chan spindle.Tag, remove func()) {
	tags = make(chan spindle.Tag, 100)
	return tags, node.Handle(m, func(m spindle.Message) { tags <- m.Tag })
}

func TestAHandlerGetsOneMessageAtATimeInEachConnectionsOrder(t *testing.T) {
	const peers = 3
	count := mixedCount(200)
	scene{Peers: peers}.Run(t, func(s *side) {
		h := newSeries(s, peers*count)
		s.Node.Handle(tagged(1), h.handle)
		defer keepPolling(s)()
		defer keepPolling(s)()
		s.Sync("added")
		h.await()
		for _, p := range s.Peers {
			assert.Equal(s, count, h.next[p.Conn])
		}
	}, func(s *side) {
		s.Sync("added")
		require.NoError(s, spindle.WaitAll(s.Ctx, postSeries(s.Conn, 1, count, mixedSize)...))
	})
}

func TestAHandlerGetsWhatWasWaitingBeforeWhatFollows(t *testing.T) {
	waiting, count := scaled(100, 40), scaled(300, 60)
	// With this budget the backlog is part payloads and part envelopes.
	scene{Config: spindle.Config{ConnBudget: mib}}.Run(t, func(s *side) {
		awaitUnmatched(s, s.Conn, waiting+1)
		h := newSeries(s, count)
		s.Signal("adding")
		s.Node.Handle(tagged(1), h.handle)
		h.await()
		recv(s, s.Conn, spindle.AnyTag, 2, 8)
	}, func(s *side) {
		send(s, s.Conn, 2, 2, 8)
		requests := postSeries(s.Conn, 1, waiting, mixedSize)
		s.Await("adding")
		for id := waiting; id < count; id++ {
			send(s, s.Conn, 1, id, mixedSize(id))
		}
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	})
}

func TestAHandlerGetsTheMessagesOfAPeerThatHasClosed(t *testing.T) {
	const count = 24
	scene{}.Run(t, func(s *side) {
		s.Await("closed")
		h := newSeries(s, count)
		s.Node.Handle(tagged(1), h.handle)
		h.await()
	}, func(s *side) {
		sendSeries(s, s.Conn, 1, count, mixedSize)
		require.NoError(s, s.Conn.Close())
		s.Signal("closed")
	})
}

func TestAHandlerGetsOnlyWhatNoPostedReceiveWants(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		tags, _ := record(s.Node, spindle.Match{Ignore: 7})
		onConn, onNode := post(s.Conn, tagged(1), 8), post(s.Node, tagged(2), announced)
		s.Signal("posted")
		onConn.gets(s, 1, 8)
		onNode.gets(s, 2, announced)
		assert.Equal(s, spindle.Tag(3), harness.Take(s, "the handler", tags))
		assert.Equal(s, spindle.Tag(1), harness.Take(s, "the handler", tags))
		recv(s, s.Conn, spindle.AnyTag, 8, 8)
		assert.Empty(s, tags)
	}, func(s *side) {
		s.Await("posted")
		send(s, s.Conn, 8, 8, 8)
		send(s, s.Conn, 1, 1, 8)
		send(s, s.Conn, 2, 2, announced)
		send(s, s.Conn, 3, 3, 8)
		send(s, s.Conn, 1, 4, 8)
	})
}

func TestOrderHoldsAcrossHandlers(t *testing.T) {
	count := mixedCount(200)
	scene{}.Run(t, func(s *side) {
		h := newSeries(s, count)
		for tag := range spindle.Tag(3) {
			s.Node.Handle(tagged(tag), func(m spindle.Message) {
				assert.Equal(s, tag, m.Tag)
				h.handle(m)
			})
		}
		s.Signal("added")
		h.await()
	}, func(s *side) {
		s.Await("added")
		requests := make([]*spindle.Request, count)
		for id := range requests {
			requests[id] = s.Conn.PostSend(spindle.Tag(id%3), harness.Payload(id, mixedSize(id)))
		}
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
	})
}

func TestARemovedHandlerGetsNoMore(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		tags, remove := record(s.Node, tagged(1))
		harness.Take(s, "the handler", tags)
		remove()
		remove()
		s.Signal("removed")
		awaitUnmatched(s, s.Conn, 1)
		recv(s, s.Conn, tagged(1), 2, 8)
		assert.Empty(s, tags)
	}, func(s *side) {
		send(s, s.Conn, 1, 1, 8)
		s.Await("removed")
		send(s, s.Conn, 1, 2, 8)
	})
}

func TestAHandlerThatRemovesItselfLeavesTheRestInOrder(t *testing.T) {
	count := mixedCount(40)
	for name, handled := range map[string]int{"before an announced message": 1, "after one": 2, "later": 11} {
		t.Run(name, func(t *testing.T) {
			scene{}.Run(t, func(s *side) {
				h := newSeries(s, handled)
				var remove atomic.Pointer[func()]
				added := s.Node.Handle(tagged(1), func(m spindle.Message) {
					if h.left == 1 {
						(*remove.Load())()
					}
					h.handle(m)
				})
				remove.Store(&added)
				s.Signal("added")
				h.await()
				for id := handled; id < count; id++ {
					recv(s, s.Conn, tagged(1), id, mixedSize(id))
				}
			}, func(s *side) {
				s.Await("added")
				require.NoError(s, spindle.WaitAll(s.Ctx, postSeries(s.Conn, 1, count, mixedSize)...))
			})
		})
	}
}

func TestReplyCopiesAndNeverFailsUnderBackPressure(t *testing.T) {
	for name, c := range map[string]struct{ queue, count, size int }{
		"small queue":   {64 * kib, scaled(5000, 3000), kib},
		"default queue": {0, scaled(100, 25), announced},
		"empty replies": {4 * kib, scaled(10_000, 3000), 0},
	} {
		t.Run(name, func(t *testing.T) {
			scene{Config: spindle.Config{ConnBudget: minBudget, ReplyQueue: c.queue}}.Run(t, func(s *side) {
				var handled atomic.Int64
				reply := make([]byte, c.size)
				s.Node.Handle(tagged(1), func(m spindle.Message) {
					harness.Fill(reply, int(handled.Add(1))-1)
					assert.NoError(s, m.Reply(2, reply))
					clear(reply)
				})
				s.Await("not reading")
				s.Until("a backlog", func() bool { return s.Conn.Stats().UnmatchedMessages > 0 })
				assert.Less(s, int(handled.Load()), c.count, "the handler should have paused")
				s.Signal("paused")
			}, func(s *side) {
				requests := postSeries(s.Conn, 1, c.count, always(8))
				require.NoError(s, errorOf(s.Conn.Probe(s.Ctx, tagged(2))))
				requirePending(s, s.Conn.PostRecv(tagged(3), nil))
				s.Signal("not reading")
				s.Await("paused")
				recvSeries(s, s.Conn, 2, c.count, always(c.size))
				require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
			})
		})
	}
}

func TestAPeerThatReadsNoRepliesPausesOnlyItsOwnHandlers(t *testing.T) {
	count := scaled(2000, 1000)
	scene{Peers: 2, Config: spindle.Config{ConnBudget: minBudget, ReplyQueue: 64 * kib}}.Run(t, func(s *side) {
		s.Node.Handle(tagged(1), func(m spindle.Message) { assert.NoError(s, m.Reply(2, m.Data)) })
		s.Sync("stalled")
		s.Sync("served")
	}, func(s *side) {
		if s.Index == 0 {
			requests := postSeries(s.Conn, 1, count, always(kib))
			requirePending(s, requests[count-1])
			s.Sync("stalled")
			s.Sync("served")
			recvSeries(s, s.Conn, 2, count, always(kib))
			return
		}
		s.Sync("stalled")
		for id := range 100 {
			send(s, s.Conn, 1, id, kib)
			recv(s, s.Conn, tagged(2), id, kib)
		}
		s.Sync("served")
	})
}

func TestAHandlerMayPostCancelAndTrySend(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		made := make(chan posted, 1)
		var sent *spindle.Request
		earlier := post(s.Conn, tagged(9), 0)
		s.Node.Handle(tagged(1), func(m spindle.Message) {
			assert.True(s, earlier.Cancel())
			assert.True(s, s.Node.PostRecv(tagged(9), nil).Cancel())
			assert.NoError(s, m.Conn.TrySend(2, harness.Payload(0, 8)))
			sent = m.Conn.PostSend(2, harness.Payload(1, announced))
			assert.NoError(s, m.Reply(2, harness.Payload(2, 0)))
			made <- post(m.Conn, tagged(1), announced)
		})
		s.Signal("added")
		// The receive that the handler posted comes before the handler itself.
		harness.Take(s, "the handler", made).gets(s, 2, announced)
		assert.NoError(s, outcome(s, sent))
		assert.ErrorIs(s, outcome(s, earlier.Request), context.Canceled)
	}, func(s *side) {
		s.Await("added")
		send(s, s.Conn, 1, 1, 8)
		recvSeries(s, s.Conn, 2, 3, mixedSize)
		send(s, s.Conn, 1, 2, announced)
	})
}

func TestAHandlerThatPanicsIsLoggedAndTheNodeGoesOn(t *testing.T) {
	const count = 4
	for _, poller := range []string{"the poller", "a caller"} {
		t.Run("on "+poller, func(t *testing.T) {
			scene{}.Run(t, func(s *side) {
				h := newSeries(s, count)
				s.Node.Handle(tagged(1), func(m spindle.Message) {
					h.handle(m)
					panic("the handler's own fault")
				})
				if poller == "a caller" {
					defer keepPolling(s)()
				}
				s.Signal("added")
				h.await()
				ping(s, s.Conn, 8)
				s.Until("the log", func() bool { return strings.Contains(s.Logged(), "the handler's own fault") })
			}, func(s *side) {
				s.Await("added")
				sendSeries(s, s.Conn, 1, count, mixedSize)
				pong(s, s.Conn, 8)
			})
		})
	}
}

func dawdleUntil(ctx context.Context) { <-ctx.Done() }

func TestASlowHandlerIsLoggedWithItsStack(t *testing.T) {
	scene{Quiet: true}.Run(t, func(s *side) {
		ctx, release := context.WithCancel(s.Ctx)
		s.Node.Handle(tagged(1), func(spindle.Message) { dawdleUntil(ctx) })
		s.Signal("added")
		s.Until("the log", func() bool { return strings.Contains(s.Logged(), "dawdleUntil") })
		release()
		s.Signal("released")
		ping(s, s.Conn, 8)
	}, func(s *side) {
		s.Await("added")
		send(s, s.Conn, 1, 1, 8)
		s.Await("released")
		pong(s, s.Conn, 8)
	})
}
