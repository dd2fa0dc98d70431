package gpu

import (
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestAReceiveWhosePeerDiesFailsOnceItsCopyHasEnded(t *testing.T) {
	playOnStandIn(t, apart, func(s *side) {
		release := s.standIn.Hold()
		r, _ := s.post(1, 32*mib)
		s.awaitCopy()
		s.Peers[0].Kill()
		s.requirePending(r)
		release()
		require.ErrorIs(s, s.outcome(r), spindle.ErrPeerLost)
		stats := s.standIn.Stats()
		assert.Zero(s, stats.Copies+stats.Mappings)
	}, func(s *side) {
		s.Await("posted")
		s.Conn.PostSendDevice(1, s.alloc(1, 32*mib))
		s.AwaitKill()
	})
}

func TestWhatAnAbortedSendLeavesInItsBufferIsNeverReceived(t *testing.T) {
	playOnStandIn(t, onShm, func(s *side) {
		release := s.standIn.Hold()
		r, _ := s.post(1, large)
		s.awaitCopy()
		s.Signal("copying")
		s.Await("reused")
		release()
		require.ErrorIs(s, s.outcome(r), spindle.ErrPeerLost)
	}, func(s *side) {
		s.Await("posted")
		b := s.alloc(1, large)
		r := s.Conn.PostSendDevice(1, b)
		s.Await("copying")
		s.Conn.Abort()
		require.ErrorIs(s, s.outcome(r), spindle.ErrClosed)
		s.fill(b, 2)
		s.Signal("reused")
	})
}

func TestOperationsWhosePeerDiesFailOnceTheirCopiesHaveEnded(t *testing.T) {
	playOnStandIn(t, apart, func(s *side) {
		w, release := s.attach(), s.standIn.Hold()
		r := w.PostPutDevice(0, s.alloc(1, mib))
		s.awaitCopy()
		s.Peers[0].Kill()
		harness.Take(s.Side, "the connection to end", s.Conn.Done())
		s.requirePending(r)
		require.Error(s, w.Flush(s.briefly()))
		release()
		require.ErrorIs(s, w.Flush(s.Ctx), spindle.ErrPeerLost)
		require.ErrorIs(s, s.outcome(r), spindle.ErrPeerLost)
		s.Until("the handle to be closed", func() bool { return s.standIn.Stats().Mappings == 0 })
	}, func(s *side) {
		s.offer(s.Node.ExposeDevice(s.alloc(0, mib), readWrite))
		s.AwaitKill()
	})
}

func TestAReceiverThatClosesEndsTheSendInOrder(t *testing.T) {
	playOnStandIn(t, scene{}, func(s *side) {
		release := s.standIn.Hold()
		r, _ := s.post(1, 16*mib)
		s.awaitCopy()
		s.Go(func() {
			s.Until("the close to begin", func() bool { return s.Conn.Err() != nil })
			s.requirePending(r)
			release()
		})
		require.NoError(s, s.Conn.Close())
		require.ErrorIs(s, s.outcome(r), spindle.ErrClosed)
	}, func(s *side) {
		s.Await("posted")
		// It may have left whole before the close was heard of.
		if err := s.Conn.SendDevice(s.Ctx, 1, s.alloc(1, 16*mib)); err != nil {
			require.ErrorIs(s, err, spindle.ErrClosed)
		}
		require.ErrorIs(s, errorOf(s.Conn.RecvDevice(s.Ctx, tagged(1), s.alloc(0, 8))), io.EOF)
	})
}

// keepBusy and beKeptBusy check messages and operations while disturb is called.
func keepBusy(disturb func(*side)) func(*side) {
	return func(s *side) {
		w := s.attach()
		for id := 1; id <= 4; id++ {
			s.Await("posted")
			from, got := s.alloc(id, large), s.alloc(0, mib)
			r := s.Conn.PostSendDevice(spindle.Tag(id), from)
			w.PostPutDevice(0, from.Slice(0, mib))
			w.PostGetDevice(0, got)
			time.Sleep(time.Duration(id-1) * 500 * time.Microsecond) // to meet them at different steps
			disturb(s)
			require.NoError(s, s.outcome(r))
			require.NoError(s, w.Flush(s.Ctx))
			s.requireHolds(got, id)
		}
	}
}

func beKeptBusy(s *side) {
	s.offer(s.Node.ExposeDevice(s.alloc(0, mib), readWrite))
	for id := 1; id <= 4; id++ {
		s.recvDevice(id, large)
	}
}

func TestTransfersAndOperationsSurviveASuspension(t *testing.T) {
	play(t, apart, keepBusy(func(s *side) {
		require.NoError(s, s.Conn.Suspend(s.Ctx))
		require.NoError(s, s.Conn.Resume(s.Ctx))
	}), beKeptBusy)
}

func TestTransfersAndOperationsSurviveABrokenLink(t *testing.T) {
	faults := fault.New(1)
	sc := scene{Apart: true, Config: spindle.Config{Reconnect: time.Minute}, Tune: func(_ *harness.Side, c *spindle.Config) {
		for _, p := range plugins.Registered() {
			c.Instances = append(c.Instances, faults.Wrap(p))
		}
	}}
	play(t, sc, keepBusy(func(s *side) {
		before := faults.Stats().Cuts
		remove, err := faults.Add(fault.Rule{Kind: fault.Cut})
		require.NoError(s, err)
		s.Until("the link to be cut", func() bool { return faults.Stats().Cuts != before })
		remove()
		require.NoError(s, s.Conn.Flush(s.Ctx)) // so that the next round has a link to cut
	}), beKeptBusy)
}

func TestACloseLetsOperationsEndThatOnlyWaitForTheirGPU(t *testing.T) {
	playOnStandIn(t, apart, func(s *side) {
		w, b, release := s.attach(), s.alloc(0, 8), s.standIn.Hold()
		get, put := w.PostGetDevice(0, b), w.PostPut(8, []byte{1})
		s.awaitCopy()
		s.Go(func() {
			defer release()
			s.Until("the close to begin", func() bool { return s.Conn.Err() != nil })
			s.requirePending(get)
		})
		require.NoError(s, s.Conn.Close())
		require.NoError(s, s.outcome(get))
		require.NoError(s, s.outcome(put))
		s.requireHolds(b, 1)
	}, func(s *side) {
		s.offer(s.Node.Expose(harness.Payload(1, 16), readWrite))
	})
}

func TestAWindowMayBeFreedOnceItsConnectionIsClosedOrSuspended(t *testing.T) {
	for name, leave := range map[string]func(*side) error{
		"closed":    func(s *side) error { return s.Conn.Close() },
		"suspended": func(s *side) error { return s.Conn.Suspend(s.Ctx) },
	} {
		t.Run(name, func(t *testing.T) {
			playOnStandIn(t, onShm, func(s *side) {
				w := s.offer(s.Node.ExposeDevice(s.alloc(0, mib), readWrite))
				s.Await("posted")
				s.send(1, 8)
				s.Sync("held")
				require.NoError(s, leave(s))
				require.NoError(s, w.Close())
				require.NoError(s, s.standIn.Free(s.owned[0].Pointer()))
				s.owned = nil
				assert.Zero(s, s.standIn.Stats().FreedWhileMapped)
				s.Sync("freed")
				s.Conn.Abort()
			}, func(s *side) {
				require.NoError(s, s.attach().PutDevice(s.Ctx, 0, s.alloc(1, mib)))
				release := s.standIn.Hold()
				r, _ := s.post(1, 8) // the handle is closed behind its copy
				s.awaitCopy()
				s.Sync("held")
				s.requirePending(r)
				release()
				s.Sync("freed")
			})
		})
	}
}
