package promises

// Promise 4: a message is 0 B to 16 GiB, and a buffer or a limit that is too
// small for it is an ordinary error.

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestAnEmptyMessageIsAMessage(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		status, err := s.Conn.Recv(s.Ctx, spindle.AnyTag, nil)
		require.NoError(s, err)
		assert.True(s, status == spindle.Status{Conn: s.Conn, Tag: 1})
		message, err := s.Conn.RecvMessage(s.Ctx, spindle.AnyTag)
		require.NoError(s, err)
		assert.Equal(s, spindle.Tag(2), message.Tag)
		assert.Empty(s, message.Data)
		assert.Equal(s, spindle.Tag(3), post(s.Conn, spindle.AnyTag, 8).gets(s, 0, 0).Tag)
	}, func(s *side) {
		require.NoError(s, s.Conn.Send(s.Ctx, 1, nil))
		require.NoError(s, s.Conn.SendParts(s.Ctx, 2))
		require.NoError(s, s.Conn.SendSync(s.Ctx, 3, []byte{}))
	})
}

func TestTheLargestMessageIsSixteenGiB(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		data, free := s.Reserve(spindle.MaxMessage + 1)
		assert.ErrorIs(s, s.Conn.Send(s.Ctx, 1, data), spindle.ErrTooLarge)
		assert.ErrorIs(s, s.Conn.SendSync(s.Ctx, 1, data), spindle.ErrTooLarge)
		assert.ErrorIs(s, s.Conn.TrySend(1, data), spindle.ErrTooLarge)
		assert.ErrorIs(s, s.Conn.SendParts(s.Ctx, 1, data[:8*gib], data[8*gib:]), spindle.ErrTooLarge)
		assert.ErrorIs(s, outcome(s, s.Conn.PostSend(1, data)), spindle.ErrTooLarge)

		largest := s.Conn.PostSend(2, data[:spindle.MaxMessage])
		s.Await("seen")
		require.True(s, largest.Cancel())
		free()
		ping(s, s.Conn, 2)
	}, func(s *side) {
		status, err := s.Conn.Probe(s.Ctx, spindle.AnyTag)
		require.NoError(s, err)
		assert.Equal(s, spindle.Tag(2), status.Tag)
		assert.Equal(s, 16*gib, status.Len)
		s.Signal("seen")
		pong(s, s.Conn, 2)
	})
}

func TestAShortBufferGetsThePrefixAndTheConnectionGoesOn(t *testing.T) {
	type cut struct{ size, room int }
	cuts := func(s *side) (list []cut) {
		for _, size := range []int{1, 41, 3000, bulkFrom + 1, s.EagerLimit(), s.EagerLimit() + 1, announced, 2 * mib} {
			list = append(list, cut{size, 0}, cut{size, size / 2}, cut{size, size - 1})
		}
		return list
	}
	for _, arrival := range []string{"posted", "unexpected", "buffered"} {
		t.Run(arrival, func(t *testing.T) {
			scene{}.Run(t, func(s *side) {
				for id, c := range cuts(s) {
					if arrival != "posted" {
						s.Signal("go")
						require.NoError(s, errorOf(s.Conn.Probe(s.Ctx, tagged(1))))
					}
					if arrival == "buffered" {
						require.NoError(s, errorOf(s.Conn.Probe(s.Ctx, tagged(2))))
					}
					g := newGuarded(c.room)
					r := s.Conn.PostRecv(tagged(1), g.buf())
					if arrival == "posted" {
						s.Signal("go")
					}
					status, err := r.Wait(s.Ctx)
					require.ErrorIs(s, err, spindle.ErrTruncated, "%+v", c)
					assert.True(s, status == spindle.Status{Conn: s.Conn, Tag: 1, N: c.room, Len: c.size}, "%+v: got %d of %d", c, status.N, status.Len)
					assert.NoError(s, harness.Check(g.buf(), id))
					recv(s, s.Conn, spindle.AnyTag, id, 8)
					g.requireIntact(s)
				}
			}, func(s *side) {
				for id, c := range cuts(s) {
					s.Await("go")
					send(s, s.Conn, 1, id, c.size)
					send(s, s.Conn, 2, id, 8)
				}
			})
		})
	}
}

func TestRecvMessageGivesTheCallerDataOfItsOwn(t *testing.T) {
	count := mixedCount(200)
	scene{}.Run(t, func(s *side) {
		messages := make([]spindle.Message, count)
		for id := range messages {
			var err error
			messages[id], err = []receiver{s.Conn, s.Node}[id%3%2].RecvMessage(s.Ctx, tagged(1))
			require.NoError(s, err)
		}
		for id, m := range messages {
			assert.Same(s, s.Conn, m.Conn)
			require.Equal(s, mixedSize(id), len(m.Data))
			require.NoError(s, harness.Check(m.Data, id))
			clear(m.Data[:cap(m.Data)])
		}
	}, func(s *side) {
		sendSeries(s, s.Conn, 1, count, mixedSize)
	})
}

func TestRecvMessageLeavesAMessageAboveItsLimitQueued(t *testing.T) {
	for name, limit := range map[string]int{"eager": 4 * kib, "announced": mib} {
		t.Run(name, func(t *testing.T) {
			scene{Config: spindle.Config{MaxAlloc: limit}}.Run(t, func(s *side) {
				s.Signal("go")
				for _, r := range []receiver{s.Conn, s.Node, s.Conn} {
					require.ErrorIs(s, errorOf(r.RecvMessage(s.Ctx, tagged(1))), spindle.ErrTooLarge)
				}
				recv(s, s.Conn, tagged(1), 1, limit+1)
				m, err := s.Conn.RecvMessage(s.Ctx, tagged(1))
				require.NoError(s, err)
				assert.Equal(s, limit, len(m.Data))
				assert.NoError(s, harness.Check(m.Data, 2))
			}, func(s *side) {
				s.Await("go")
				send(s, s.Conn, 1, 1, limit+1)
				send(s, s.Conn, 1, 2, limit)
			})
		})
	}
}

func TestRecvMessageAllocatesOneGiBAtMostByDefault(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		assert.ErrorIs(s, errorOf(s.Conn.RecvMessage(s.Ctx, tagged(1))), spindle.ErrTooLarge)
		status, err := s.Conn.TryProbe(tagged(1))
		assert.NoError(s, err)
		assert.Equal(s, gib+1, status.Len)
		s.Signal("refused")
	}, func(s *side) {
		x := sendTransfer(s, s.Conn, 1, gib+1)
		s.Await("refused")
		require.True(s, x.Cancel())
		x.fails(s, context.Canceled)
	})
}

func TestAMessageTooLargeForAHandlerEndsItsConnectionOnly(t *testing.T) {
	scene{Peers: 2, Config: spindle.Config{MaxAlloc: mib}}.Run(t, func(s *side) {
		handled := make(chan int, 2)
		s.Node.Handle(tagged(1), func(m spindle.Message) { handled <- len(m.Data) })
		assert.Equal(s, mib, harness.Take(s, "the handler", handled))
		s.Signal("handled")
		assert.ErrorIs(s, awaitEnd(s, s.Conn), spindle.ErrTooLarge)
		assert.Empty(s, handled)
		ping(s, s.Peers[1].Conn, 8)
	}, func(s *side) {
		if s.Index == 1 {
			pong(s, s.Conn, 8)
			return
		}
		send(s, s.Conn, 1, 1, mib)
		s.Await("handled")
		s.Conn.PostSend(1, harness.Payload(2, mib+1))
		assert.ErrorIs(s, recvError(s, s.Conn), spindle.ErrPeerLost)
	})
}
