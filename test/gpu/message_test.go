package gpu

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/device/standin"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func sizes(s *side) []int {
	return []int{0, 1, 17, s.EagerLimit(), s.EagerLimit() + 1, chunk + 1, 3 * chunk, staged, large}
}

func TestMessagesGoBetweenAnyMemoriesByTheBestWay(t *testing.T) {
	play(t, scene{}, func(s *side) {
		for _, n := range sizes(s) {
			want := copies{toDevice: n}
			if s.recvDevice(1, n); n == large && s.shares() {
				want = copies{moved: n}
			}
			s.requireCopies(want, "from a GPU: ", n)
			s.recvDevice(2, n)
			s.requireCopies(copies{toDevice: n}, "from the host: ", n)
			s.recv(3, n)
		}
	}, func(s *side) {
		for _, n := range sizes(s) {
			s.Await("posted")
			want := copies{toHost: n}
			if s.sendDevice(1, n); n == large && s.shares() {
				want = copies{}
			}
			s.requireCopies(want, "to a GPU: ", n)
			s.Await("posted")
			s.send(2, n)
			s.sendDevice(3, n)
			s.requireCopies(copies{toHost: n}, "to the host: ", n)
		}
	})
}

func TestAShortBufferGetsThePrefixAndNoMore(t *testing.T) {
	cases := [][2]int{{100, 0}, {100, 7}, {mib, chunk + 5}, {large + 9, large}}
	play(t, scene{}, func(s *side) {
		for _, c := range cases {
			b := s.alloc(9, c[0])
			r := s.Conn.PostRecvDevice(tagged(1), b.Slice(0, c[1]))
			s.Signal("posted")
			st, err := r.Wait(s.Ctx)
			require.ErrorIs(s, err, spindle.ErrTruncated)
			assert.Equal(s, c, [2]int{st.Len, st.N})
			s.requireHolds(b.Slice(0, c[1]), 1)
			assert.True(s, string(harness.Payload(9, c[0])[c[1]:]) == string(s.read(b)[c[1]:]), "the rest has changed")
		}
	}, func(s *side) {
		for _, c := range cases {
			s.Await("posted")
			s.sendDevice(1, c[0])
		}
	})
}

func TestMessagesThatWaitOrAreLoanedReachAGPU(t *testing.T) {
	waiting := []int{3, 5000, 3*chunk + 1}
	play(t, scene{}, func(s *side) {
		s.Await("sent")
		for i, n := range append(waiting, mib) {
			b := s.alloc(0, n+1)
			st, err := s.Node.Space("").RecvDevice(s.Ctx, tagged(spindle.Tag(i)), b)
			require.NoError(s, err)
			require.Equal(s, n, st.N)
			s.requireHolds(b.Slice(0, n), i)
		}
	}, func(s *side) {
		for i, n := range waiting {
			s.sendDevice(i, n)
		}
		loan, err := s.Conn.Loan(mib)
		require.NoError(s, err)
		harness.Fill(loan.Data, len(waiting))
		require.NoError(s, loan.Send(s.Ctx, spindle.Tag(len(waiting))))
		require.NoError(s, s.Conn.Flush(s.Ctx))
		s.Signal("sent")
	})
}

func TestAMessageThatHasHalfArrivedGoesOnIntoAGPU(t *testing.T) {
	const n = 12 * chunk
	playOnStandIn(t, apart, func(s *side) {
		s.Await("half")
		s.recvDevice(1, n)
	}, func(s *side) {
		b := s.alloc(1, n)
		release := s.stallAfter(2)
		r := s.Conn.PostSendDevice(1, b)
		s.Until("two chunks to leave", func() bool { return s.Conn.Stats().QueuedBytes == n-2*chunk })
		require.NoError(s, s.Conn.Flush(s.Ctx))
		s.Signal("half")
		s.Await("posted")
		release()
		require.NoError(s, s.outcome(r))
	})
}

func TestManyMessagesKeepTheirOrderInABoundedPool(t *testing.T) {
	const count = 120
	size := func(i int) int { return []int{8, 3000, 2 * chunk, 100 * kib, 1}[i%5] }
	play(t, scene{}, func(s *side) {
		var (
			requests []*spindle.Request
			buffers  []buffer
		)
		for i := range count {
			buffers = append(buffers, s.alloc(0, size(i)))
			requests = append(requests, s.Node.PostRecvDevice(tagged(1), buffers[i]))
		}
		s.Signal("posted")
		for i, r := range requests {
			require.NoError(s, s.outcome(r))
			s.requireHolds(buffers[i], i)
		}
		if s.standIn != nil {
			assert.Equal(s, pool, s.standIn.Stats().PinnedBytes)
		}
	}, func(s *side) {
		var requests []*spindle.Request
		s.Await("posted")
		for i := range count {
			if i%7 == 3 {
				requests = append(requests, s.Conn.PostSend(1, harness.Payload(i, size(i))))
			} else {
				requests = append(requests, s.Conn.PostSendDevice(1, s.alloc(i, size(i))))
			}
		}
		for _, r := range requests {
			require.NoError(s, s.outcome(r))
		}
	})
}

func TestAHandlerTakesMessagesFromAGPU(t *testing.T) {
	play(t, scene{}, func(s *side) {
		checked := make(chan error, 2)
		defer s.Node.Handle(tagged(1), func(m spindle.Message) { checked <- harness.Check(m.Data, 1) })()
		for range cap(checked) {
			require.NoError(s, harness.Take(s.Side, "a message", checked))
		}
	}, func(s *side) {
		s.sendDevice(1, 64)
		s.sendDevice(1, mib)
	})
}

func TestASlowGPUHoldsUpTheSenderAndNotTheEngine(t *testing.T) {
	const n = 32 * mib
	playOnStandIn(t, onShm, func(s *side) {
		release := s.standIn.Hold()
		r, b := s.post(1, n)
		s.awaitCopy()
		s.send(2, 8)
		s.Await("stalled")
		release()
		require.NoError(s, s.outcome(r))
		s.requireHolds(b, 1)
	}, func(s *side) {
		s.Await("posted")
		r := s.Conn.PostSend(1, harness.Payload(1, n))
		s.recv(2, 8)
		s.Until("the receiver to fill up", func() bool { return s.Conn.Stats().QueuedBytes < n-4*mib })
		s.requirePending(r)
		assert.Greater(s, s.Conn.Stats().QueuedBytes, n-8*mib)
		s.Signal("stalled")
		require.NoError(s, s.outcome(r))
	})
}

func TestWhatIsCancelledHasNoEffectAndLeavesItsBufferAlone(t *testing.T) {
	playOnStandIn(t, scene{}, func(s *side) {
		b := s.alloc(0, 8)
		require.ErrorIs(s, errorOf(s.Conn.RecvDevice(s.briefly(), tagged(1), b)), context.DeadlineExceeded)
		assert.True(s, s.Conn.PostRecvDevice(tagged(1), b).Cancel())
		s.Await("cancelled")
		s.recv(2, 8)
		s.requireHolds(b, 0)
	}, func(s *side) {
		for _, n := range []int{8, mib} {
			release := s.standIn.Hold()
			r := s.Conn.PostSendDevice(1, s.alloc(1, n))
			s.awaitCopy()
			s.Go(func() {
				s.Until("the send to be taken back", func() bool { return s.Conn.Stats().QueuedSends == 0 })
				s.requirePending(r)
				release()
			})
			require.True(s, r.Cancel())
			assert.Zero(s, s.standIn.Stats().Copies)
			require.ErrorIs(s, s.outcome(r), context.Canceled)
			s.Wait()
		}
		s.sendDevice(2, 8)
		s.Signal("cancelled")
	})
}

func TestAHandleThatCannotBeUsedCostsNothingButSpeed(t *testing.T) {
	calls := []standin.Call{standin.Export, standin.Open, standin.Move}
	playOnStandIn(t, onShm, func(s *side) {
		for _, call := range calls {
			s.standIn.Fail(call, 0, errDriver)
			s.recvDevice(1, large)
			s.standIn.Fail(call, 0, nil)
			assert.Zero(s, s.standIn.Stats().Mappings)
		}
	}, func(s *side) {
		for _, call := range calls {
			s.Await("posted")
			s.standIn.Fail(call, 0, errDriver)
			s.sendDevice(1, large)
			s.standIn.Fail(call, 0, nil)
			s.requireCopies(copies{toHost: large})
		}
	})
}

func TestABufferMayBeFreedOnceItsSendHasCompleted(t *testing.T) {
	sc := onShm
	sc.Listen = "unix:" + filepath.Join(os.TempDir(), "gpu.sock") // the other way to know the peer's user
	playOnStandIn(t, sc, func(s *side) {
		for id := range 3 {
			s.recvDevice(id, large)
			s.requireCopies(copies{moved: large})
		}
	}, func(s *side) {
		for id := range 3 {
			s.Await("posted")
			s.sendDevice(id, large)
			require.NoError(s, s.standIn.Free(s.owned[0].Pointer()))
			s.owned = nil
		}
		assert.Zero(s, s.standIn.Stats().FreedWhileMapped)
	})
}

func TestADriverErrorFailsItsRequestAndTheConnectionGoesOn(t *testing.T) {
	playOnStandIn(t, scene{}, func(s *side) {
		s.recv(2, 8)

		r, _ := s.post(3, staged)
		require.ErrorContains(s, s.outcome(r), "broke off")

		for _, n := range []int{8, mib} {
			s.standIn.Fail(standin.End, 0, errDriver)
			r, _ = s.post(4, n)
			st, err := r.Wait(s.Ctx)
			require.ErrorIs(s, err, errDriver)
			assert.Equal(s, [2]int{n, 0}, [2]int{st.Len, st.N})
			s.standIn.Fail(standin.End, 0, nil)
		}
		s.recvDevice(5, mib)
	}, func(s *side) {
		for _, call := range []standin.Call{standin.AllocHost, standin.ToHost, standin.End} {
			s.standIn.Fail(call, 0, errDriver)
			for _, n := range []int{8, mib} {
				require.ErrorIs(s, s.Conn.SendDevice(s.Ctx, 1, s.alloc(1, n)), errDriver)
			}
			s.standIn.Fail(call, 0, nil)
		}
		s.sendDevice(2, 8)

		s.Await("posted")
		s.standIn.Fail(standin.End, 12, errDriver) // more than is copied ahead
		require.ErrorIs(s, s.Conn.SendDevice(s.Ctx, 3, s.alloc(3, staged)), errDriver)
		s.standIn.Fail(standin.End, 0, nil)

		for _, m := range [][2]int{{4, 8}, {4, mib}, {5, mib}} {
			s.Await("posted")
			s.sendDevice(m[0], m[1])
		}
	})
}
