package promises

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestSendPartsSendsOneMessage(t *testing.T) {
	layouts := func(s *side) [][]int {
		return [][]int{
			{}, {0, 0}, {8}, {1, 0, 39, 1}, {s.EagerLimit() - 1, 1}, {s.EagerLimit(), 1},
			{16, announced, 0, 3}, {mib + 1, mib - 1}, slices.Repeat([]int{1}, 2000), slices.Repeat([]int{333}, 2000),
		}
	}
	total := func(layout []int) (size int) {
		for _, n := range layout {
			size += n
		}
		return size
	}
	scene{}.Run(t, func(s *side) {
		for id, layout := range layouts(s) {
			rest, parts := harness.Payload(id, total(layout)), [][]byte{}
			for _, n := range layout {
				parts, rest = append(parts, slices.Clone(rest[:n])), rest[n:]
			}
			require.NoError(s, s.Conn.SendParts(s.Ctx, 1, parts...))
			require.NoError(s, outcome(s, s.Conn.PostSendParts(1, parts...)))
			for i, part := range parts {
				require.Equal(s, layout[i], len(part), "the caller's slice of parts was changed")
			}
		}
	}, func(s *side) {
		for id, layout := range layouts(s) {
			recv(s, s.Conn, tagged(1), id, total(layout))
			recv(s, s.Conn, tagged(1), id, total(layout))
		}
	})
}

func TestASynchronousSendCompletesOnlyWhenMatched(t *testing.T) {
	sizes := []int{0, 8, announced}
	scene{}.Run(t, func(s *side) {
		for id, size := range sizes {
			r := s.Conn.PostSendSync(1, harness.Payload(id, size))
			send(s, s.Conn, 1, id, 16)
			s.Await("probed")
			requirePending(s, r)
			s.Signal("pending")
			require.NoError(s, outcome(s, r))
			require.NoError(s, s.Conn.SendSync(s.Ctx, 2, harness.Payload(id, size)), "to a handler")
		}
	}, func(s *side) {
		tags, _ := record(s.Node, tagged(2))
		for id, size := range sizes {
			require.NoError(s, errorOf(s.Conn.Probe(s.Ctx, tagged(1))))
			s.Signal("probed")
			s.Await("pending")
			recv(s, s.Conn, tagged(1), id, size)
			recv(s, s.Conn, tagged(1), id, 16)
			harness.Take(s, "the handler", tags)
		}
	})
}

func TestAProbeTakesNothing(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		for id, size := range mixedSizes {
			assertNothingQueued(s, s.Conn)
			assertNothingQueued(s, s.Node)
			want := spindle.Status{Conn: s.Conn, Tag: spindle.Tag(id), Len: size}
			for _, r := range []receiver{s.Conn, s.Node, s.Conn} {
				s.Go(func() {
					status, err := r.Probe(s.Ctx, spindle.AnyTag)
					assert.NoError(s, err)
					assert.True(s, status == want, "Probe: tag %d, %d of %d", status.Tag, status.N, status.Len)
					status, err = r.TryProbe(tagged(want.Tag))
					assert.NoError(s, err)
					assert.True(s, status == want, "TryProbe: tag %d, %d of %d", status.Tag, status.N, status.Len)
					assert.ErrorIs(s, errorOf(r.TryProbe(tagged(99))), spindle.ErrWouldBlock)
				})
			}
			s.Signal("go")
			s.Wait()
			recv(s, s.Conn, spindle.AnyTag, id, size)
		}
	}, func(s *side) {
		for id, size := range mixedSizes {
			s.Await("go")
			send(s, s.Conn, spindle.Tag(id), id, size)
		}
	})
}

func TestTrySendSendsOrHasNoEffect(t *testing.T) {
	scene{Config: spindle.Config{ConnBudget: minBudget, ReplyQueue: mib}}.Run(t, func(s *side) {
		err := s.Conn.TrySend(1, harness.Payload(0, mib+1))
		assert.ErrorIs(s, err, spindle.ErrWouldBlock)
		assert.ErrorIs(s, err, spindle.ErrTooLarge)

		buf := make([]byte, announced)
		harness.Fill(buf, 2)
		require.NoError(s, s.Conn.TrySend(2, buf), "above the eager limit, on an idle link")
		s.Signal("copied")
		clear(buf)
		s.Await("received")

		accepted := 0
		for ; accepted < 2*mib/kib; accepted++ {
			harness.Fill(buf[:kib], accepted)
			if err = s.Conn.TrySend(1, buf[:kib]); err != nil {
				break
			}
		}
		require.ErrorIs(s, err, spindle.ErrWouldBlock)
		assert.Positive(s, accepted)
		harness.Tell(s.Line, "accepted", accepted)
		send(s, s.Conn, 1, 0, 8)
	}, func(s *side) {
		s.Await("copied")
		recv(s, s.Conn, spindle.AnyTag, 2, announced)
		s.Signal("received")
		recvSeries(s, s.Conn, 1, harness.Hear[int](s.Line, "accepted"), always(kib))
		recv(s, s.Conn, spindle.AnyTag, 0, 8)
	})
}

func TestCallsThatDoNotWaitAreEnoughToMakeProgress(t *testing.T) {
	count := scaled(200, 50)
	scene{}.Run(t, func(s *side) {
		for id := range count {
			var err error
			s.Until("room", func() bool {
				err = s.Conn.TrySend(1, harness.Payload(id, mostlySmall(id)))
				return !errors.Is(err, spindle.ErrWouldBlock)
			})
			require.NoError(s, err)
		}
	}, func(s *side) {
		for id := range count {
			s.Until("a message", func() bool { return errorOf(s.Conn.TryProbe(tagged(1))) == nil })
			p := post(s.Conn, tagged(1), mostlySmall(id))
			s.Until("its payload", func() bool { return isDone(p.Request) })
			p.gets(s, id, mostlySmall(id))
		}
	})
}

func TestDoneIsClosedWhenARequestEnds(t *testing.T) {
	scene{Config: noTimeout}.Run(t, func(s *side) {
		matched, undone := post(s.Conn, tagged(1), announced), post(s.Conn, tagged(2), 0)
		done := undone.Done()
		assert.False(s, isDone(matched.Request) || isDone(undone.Request))
		require.True(s, undone.Cancel())
		harness.Take(s, "Done after Cancel", done)
		s.Signal("go")
		harness.Take(s, "Done", matched.Done())
		assert.NoError(s, harness.Check(matched.buf, 1), "the buffer is ready without Wait")
	}, func(s *side) {
		s.Await("go")
		r := s.Conn.PostSend(1, harness.Payload(1, announced))
		require.NoError(s, outcome(s, r))
		assert.True(s, isDone(r), "first asked for after the end")
	})
}

func TestWaitAnyReturnsTheRequestThatEnded(t *testing.T) {
	order := []int{2, 0, 3}
	scene{}.Run(t, func(s *side) {
		foreign := s.Open("other").PostRecv(spindle.AnyTag, nil)
		requests := []*spindle.Request{
			post(s.Conn, tagged(0), 8).Request, nil, post(s.Node, tagged(2), 8).Request, post(s.Conn, tagged(3), 7).Request, foreign,
		}
		index, err := spindle.WaitAny(within(s, moment), requests...)
		assert.Equal(s, -1, index)
		assert.ErrorIs(s, err, context.DeadlineExceeded)
		for _, want := range order {
			s.Signal("go")
			index, err = spindle.WaitAny(s.Ctx, requests...)
			require.Equal(s, want, index)
			assert.ErrorIs(s, err, map[int]error{3: spindle.ErrTruncated}[want])
			requests[index] = nil
		}
		s.Go(func() { assert.True(s, foreign.Cancel()) })
		index, err = spindle.WaitAny(s.Ctx, append(requests, s.Conn.PostRecv(tagged(9), nil))...)
		assert.Equal(s, 4, index)
		assert.ErrorIs(s, err, context.Canceled)
	}, func(s *side) {
		for _, tag := range order {
			s.Await("go")
			send(s, s.Conn, spindle.Tag(tag), 0, 8)
		}
	})
}

func TestWaitAllWaitsForEveryRequestAndReturnsTheFirstError(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		assert.NoError(s, spindle.WaitAll(s.Ctx))
		short, undone, last := post(s.Conn, tagged(1), 7), post(s.Conn, tagged(9), 0), post(s.Conn, tagged(2), announced)
		harness.Take(s, "the short receive", short.Done())
		require.True(s, undone.Cancel())
		requests := []*spindle.Request{short.Request, undone.Request, last.Request}
		assert.ErrorIs(s, spindle.WaitAll(within(s, moment), requests...), context.DeadlineExceeded)
		s.Signal("go")
		assert.ErrorIs(s, spindle.WaitAll(s.Ctx, requests...), spindle.ErrTruncated)
		assert.NoError(s, harness.Check(last.buf, 2))
	}, func(s *side) {
		send(s, s.Conn, 1, 1, 8)
		s.Await("go")
		send(s, s.Conn, 2, 2, announced)
	})
}

func TestStatsCountWhatWasSentAndWhatWaits(t *testing.T) {
	const count, size, overhead = 10, 1000, 128
	scene{}.Run(t, func(s *side) {
		fresh := s.Conn.Stats()
		assert.Positive(s, fresh.Credit)
		assert.Equal(s, spindle.Stats{Credit: fresh.Credit}, fresh)
		s.Sync("fresh")
		sendSeries(s, s.Conn, 1, count, always(size))
		s.Await("counted")
		send(s, in(s, "other"), 1, 0, announced)
		require.NoError(s, s.Conn.Flush(s.Ctx))
		stats := s.Conn.Stats()
		assert.Equal(s, spindle.Stats{MessagesSent: count + 1, BytesSent: count*size + announced, Credit: stats.Credit}, stats)
	}, func(s *side) {
		s.Sync("fresh")
		awaitUnmatched(s, s.Conn, count)
		assert.Equal(s, count*(size+overhead), s.Conn.Stats().UnmatchedBytes)
		s.Signal("counted")
		recvSeries(s, s.Conn, 1, count, always(size))
		recv(s, in(s, "other"), tagged(1), 0, announced)
		stats := s.Conn.Stats()
		assert.Equal(s, spindle.Stats{MessagesReceived: count + 1, BytesReceived: count*size + announced, Credit: stats.Credit}, stats)
	})
}

func TestStatsShowASenderThatIsHeldBack(t *testing.T) {
	scene{Config: spindle.Config{ConnBudget: minBudget}}.Run(t, func(s *side) {
		requests := exhaust(s, s.Conn, 1)
		stats := s.Conn.Stats()
		assert.Greater(s, stats.QueuedSends, exhausting/4)
		assert.Equal(s, 100*stats.QueuedSends, stats.QueuedBytes)
		s.Until("the credit to run out", func() bool { return s.Conn.Stats().Credit < 100+128 })
		s.Signal("held back")
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
		stats = s.Conn.Stats()
		assert.Zero(s, stats.QueuedSends)
		assert.Zero(s, stats.QueuedBytes)
	}, func(s *side) {
		s.Await("held back")
		recvExhausting(s, s.Conn, 1)
	})
}

func TestAConnectionKnowsItsPeersNameAndBothAddresses(t *testing.T) {
	type identity struct{ Name, Local, Remote string }
	both := func(s *side) {
		harness.Tell(s.Line, "identity", identity{s.Node.Name(), s.Conn.LocalAddr(), s.Conn.RemoteAddr()})
		assert.Equal(s, identity{s.Conn.PeerName(), s.Conn.RemoteAddr(), s.Conn.LocalAddr()}, harness.Hear[identity](s.Line, "identity"))
		if s.IsMain() {
			assert.Equal(s, harness.MainName, s.Node.Name())
			assert.Equal(s, s.Listener.Addr(), s.Conn.LocalAddr())
		}
	}
	scene{}.Run(t, both, both)
}

func TestDialPeerInsistsOnTheName(t *testing.T) {
	scene{}.Run(t, func(s *side) {
		ping(s, s.Connect(), 1)
		assertNothingToAccept(s)
	}, func(s *side) {
		_, err := s.Node.DialPeer(s.Ctx, s.Conn.RemoteAddr(), "someone else")
		assert.ErrorIs(s, err, spindle.ErrUnauthorized)
		assert.ErrorContains(s, err, "someone else")
		c, err := s.Node.DialPeer(s.Ctx, s.Conn.RemoteAddr(), harness.MainName)
		require.NoError(s, err)
		pong(s, c, 1)
	})
}
