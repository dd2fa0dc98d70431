package gpu

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/device/standin"
	"github.com/spindle-go/spindle/test/internal/harness"
)

const windowBytes = 3 * mib

var spans = []int{0, 1, 64*kib + 1, windowBytes - 5}

// exchange writes from one memory and reads into the other, in both directions.
func (s *side) exchange(w *spindle.RemoteWindow, n int) {
	host, b := make([]byte, n), s.alloc(1, n)
	require.NoError(s, w.PutDevice(s.Ctx, 5, b))
	require.NoError(s, w.Get(s.Ctx, 5, host))
	require.NoError(s, harness.Check(host, 1))
	require.NoError(s, w.Put(s.Ctx, 3, harness.Payload(2, n)))
	require.NoError(s, w.GetDevice(s.Ctx, 3, b))
	s.requireHolds(b, 2)
}

func TestAnyMemoryReachesAnyWindowByTheBestWay(t *testing.T) {
	play(t, scene{}, func(s *side) {
		b := s.alloc(0, windowBytes)
		s.offer(s.Node.ExposeDevice(b, readWrite))
		s.offer(s.Node.Expose(make([]byte, windowBytes), readWrite))
		s.offer(s.Node.Alloc(windowBytes, readWrite))
		s.recv(1, 0)
		served := 0
		for _, n := range spans {
			if served += n; !s.shares() {
				served += n
			}
		}
		s.requireCopies(copies{toHost: served, toDevice: served})
		s.requireHolds(b.Slice(0, 3), 0)
		s.requireHolds(b.Slice(3, windowBytes-2), 2)
	}, func(s *side) {
		for i := range 3 {
			w := s.attach()
			for _, n := range spans {
				want := copies{toHost: n, toDevice: n}
				if s.exchange(w, n); i == 0 && s.shares() {
					want = copies{moved: 2 * n}
				}
				s.requireCopies(want, "window ", i, ": ", n)
			}
			require.ErrorIs(s, w.PutDevice(s.Ctx, windowBytes-7, s.alloc(1, 8)), spindle.ErrOutOfRange)
		}
		s.send(1, 0)
	})
}

func TestAWindowOnAGPUKeepsToItsRights(t *testing.T) {
	play(t, onShm, func(s *side) {
		b := s.alloc(1, mib)
		require.ErrorIs(s, errorOf(s.Node.ExposeDevice(b, spindle.AccessAtomic)), errors.ErrUnsupported)
		w := s.offer(s.Node.ExposeDevice(b, spindle.AccessRead))
		require.ErrorIs(s, errorOf(w.Word(0)), errors.ErrUnsupported)
		assert.Nil(s, w.Bytes())
		assert.Equal(s, "window of 1048576 bytes (read)", w.String())
		mapped, err := s.Node.Alloc(mib, spindle.AccessRead)
		require.NoError(s, err)
		harness.Fill(mapped.Bytes(), 1)
		s.offer(mapped, nil)
	}, func(s *side) {
		for range 2 {
			w, b := s.attach(), s.alloc(0, mib)
			require.ErrorIs(s, w.PutDevice(s.Ctx, 0, b), spindle.ErrUnauthorized)
			require.ErrorIs(s, errorOf(w.FetchAdd(s.Ctx, 0, 1)), spindle.ErrUnauthorized)
			require.NoError(s, w.GetDevice(s.Ctx, 0, b))
			s.requireHolds(b, 1)
			s.requireCopies(copies{toDevice: mib}, "a handle would allow writing")
		}
	})
}

func TestPostedOperationsTakeEffectInOrderAndBeforeALaterMessage(t *testing.T) {
	playOnStandIn(t, scene{}, func(s *side) {
		b := s.alloc(0, mib)
		s.offer(s.Node.ExposeDevice(b, readWrite))
		release := s.standIn.Hold()
		s.Signal("held")
		r := s.Conn.PostRecv(tagged(1), nil)
		s.awaitCopy()
		s.requirePending(r)
		release()
		require.NoError(s, s.outcome(r))
		s.requireHolds(b.Slice(0, 100), 4)
		assert.True(s, string(harness.Payload(3, mib)[100:]) == string(s.read(b)[100:]))
	}, func(s *side) {
		w, got := s.attach(), s.alloc(0, mib)
		s.Await("held")
		w.PostPutDevice(0, s.alloc(1, mib))
		w.PostPut(0, harness.Payload(2, mib))
		w.PostPutDevice(0, s.alloc(3, mib))
		w.PostPut(0, harness.Payload(4, 100))
		s.send(1, 0)
		w.PostGetDevice(0, got)
		require.NoError(s, w.Flush(s.Ctx))
		s.requireHolds(got.Slice(0, 100), 4)
	})
}

func TestAClosedWindowIsLeftAloneAndMayBeFreed(t *testing.T) {
	playOnStandIn(t, scene{}, func(s *side) {
		b := s.alloc(0, mib)
		w := s.offer(s.Node.ExposeDevice(b, readWrite))
		s.Await("writing")
		require.NoError(s, w.Close())
		s.fill(b, 2)
		s.Await("refused")
		s.requireHolds(b, 2)
		require.NoError(s, s.standIn.Free(s.owned[0].Pointer()))
		s.owned = nil
		assert.Zero(s, s.standIn.Stats().FreedWhileMapped)
	}, func(s *side) {
		w, b := s.attach(), s.alloc(1, mib)
		err := w.PutDevice(s.Ctx, 0, b)
		s.Signal("writing")
		for err == nil {
			err = w.PutDevice(s.Ctx, 0, b)
		}
		require.ErrorIs(s, err, spindle.ErrWindowClosed)
		s.Signal("refused")
	})
}

func TestADriverErrorOnEitherSideFailsOneOperation(t *testing.T) {
	playOnStandIn(t, scene{}, func(s *side) {
		s.offer(s.Node.ExposeDevice(s.alloc(0, windowBytes), readWrite))
		s.standIn.Fail(standin.End, 0, errDriver)
		s.Sync("broken")
		s.Sync("tried")
		s.standIn.Fail(standin.End, 0, nil)
		s.Sync("mended")
	}, func(s *side) {
		w, b := s.attach(), s.alloc(1, mib)
		s.standIn.Fail(standin.Open, 0, errDriver)
		s.Sync("broken")
		require.ErrorContains(s, w.PutDevice(s.Ctx, 0, b), errDriver.Error())
		require.ErrorContains(s, w.Get(s.Ctx, 0, make([]byte, mib)), errDriver.Error())
		s.Sync("tried")
		s.Sync("mended")

		s.standIn.Fail(standin.End, 1, errDriver)
		require.ErrorIs(s, w.PutDevice(s.Ctx, 0, b), errDriver)
		w.PostGetDevice(0, b)
		require.ErrorIs(s, w.Flush(s.Ctx), errDriver)
		s.standIn.Fail(standin.End, 0, nil)
		s.exchange(w, mib)
	})
}

func TestACancelledGetLeavesItsBufferAlone(t *testing.T) {
	playOnStandIn(t, scene{}, func(s *side) {
		s.offer(s.Node.Expose(make([]byte, windowBytes), readWrite))
	}, func(s *side) {
		w, release := s.attach(), s.standIn.Hold()
		r := w.PostGetDevice(0, s.alloc(1, windowBytes))
		s.awaitCopy()
		s.Go(func() {
			s.requirePending(r)
			release()
		})
		want := context.Canceled
		if !r.Cancel() { // it may have been too slow for the release
			want = nil
		}
		assert.Zero(s, s.standIn.Stats().Copies)
		assert.Equal(s, want, s.outcome(r))
		s.exchange(w, mib)
	})
}

func TestOperationsGoOnBehindOneThatWaitsForItsGPU(t *testing.T) {
	playOnStandIn(t, scene{Only: []string{"self"}}, func(s *side) {
		s.offer(s.Node.Expose(harness.Payload(1, mib), spindle.AccessRead))
	}, func(s *side) {
		w, b, host := s.attach(), s.alloc(0, 8), make([]byte, 100)
		release := s.standIn.Hold()
		w.PostGetDevice(0, b)
		r := w.PostGet(0, host)
		s.awaitCopy()
		s.requirePending(r)
		release()
		require.NoError(s, w.Flush(s.Ctx))
		s.requireHolds(b, 1)
		require.NoError(s, harness.Check(host, 1))
	})
}
