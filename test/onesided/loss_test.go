package onesided

// Peers that die, stop or abort.

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestAKilledOwnerIsAnErrorAndNeverAFault(t *testing.T) {
	play(t, scene{Apart: true, Config: spindle.Config{PeerTimeout: never}}, func(s *side) {
		hammers := s.hammerBoth()
		s.Peers[0].Kill()
		for _, h := range hammers {
			h.failsWith(spindle.ErrPeerLost)
		}
		s.awaitEnd()
		for _, h := range hammers {
			s.assertAllFail(h.w, 0, spindle.ErrPeerLost)
			assert.ErrorIs(s, h.w.Flush(s.Ctx), spindle.ErrPeerLost)
			assert.False(s, h.w.Direct())
		}
	}, func(s *side) {
		s.offerBoth(hammerSize)
		s.AwaitKill()
	})
}

func TestAKilledPeerLeavesTheWindowToTheOthers(t *testing.T) {
	play(t, scene{Apart: true, Peers: 2, Config: spindle.Config{PeerTimeout: never}}, func(s *side) {
		windows, survivor := s.offerBoth(hammerSize), s.Peers[1]
		s.Sync("hammering")
		s.Peers[0].Kill()
		s.awaitEnd()
		survivor.Signal("killed")
		survivor.Await("progressed")
		for _, w := range windows {
			require.NoError(s, w.Close())
			assert.Greater(s, s.word(w, 0), harness.Hear[uint64](survivor.Line, "added"))
		}
	}, func(s *side) {
		hammers := s.hammerBoth()
		s.Sync("hammering")
		if s.Index == 0 {
			s.AwaitKill()
		}
		s.Await("killed")
		for _, h := range hammers {
			h.awaitProgress()
		}
		s.Signal("progressed")
		for _, h := range hammers {
			harness.Tell(s.Line, "added", h.failsWith(spindle.ErrWindowClosed))
		}
	})
}

func TestDirectAccessNeedsNoRunningOwner(t *testing.T) {
	play(t, scene{Apart: true, Config: spindle.Config{PeerTimeout: never}}, func(s *side) {
		windows := s.attachBoth()
		s.Peers[0].Stop()
		var waiting []*spindle.Request
		// Direct windows go first: operations keep their order.
		for i, w := range slices.Backward(windows) {
			if buf := make([]byte, piece); s.direct(kinds[i]) && !s.Plugin.Emulates() {
				require.NoError(s, w.Put(s.Ctx, 0, harness.Payload(1, piece)))
				require.NoError(s, w.Get(s.Ctx, 0, buf))
				s.requireMessage(buf, 1, piece)
			} else {
				waiting = append(waiting, w.PostPut(0, harness.Payload(1, piece)))
				s.requirePending(waiting[len(waiting)-1])
				assert.Error(s, w.Flush(s.within(moment)))
			}
		}
		s.Peers[0].Continue()
		require.NoError(s, spindle.WaitAll(s.Ctx, waiting...))
		s.tell()
	}, func(s *side) {
		windows := s.offerBoth(piece)
		s.hear()
		for _, w := range windows {
			s.requireMessage(w.Bytes(), 1, piece)
		}
	})
}

func TestOperationsOnASilentOwnerFailAfterPeerTimeout(t *testing.T) {
	play(t, scene{Apart: true, Config: spindle.Config{PeerTimeout: harness.Patience(time.Second)}}, func(s *side) {
		windows := s.attachBoth()
		s.Peers[0].Stop()
		// No card serves a Swap, and no peer maps an exposed window.
		assert.ErrorIs(s, errorOf(windows[0].Swap(s.Ctx, 0, 1)), spindle.ErrPeerLost)
		s.awaitEnd()
		s.assertAllFail(windows[1], 0, spindle.ErrPeerLost)
	}, func(s *side) {
		s.offerBoth(16)
		s.AwaitKill()
	})
}

func TestAnAbortFailsEveryOperationAndLeavesTheWindowOpen(t *testing.T) {
	for name, byOwner := range map[string]bool{"owner": true, "user": false} {
		t.Run(name, func(t *testing.T) {
			playRoughly(t, scene{}, func(s *side) {
				windows := s.offerBoth(hammerSize)
				s.Await("hammering")
				if byOwner {
					s.Conn.Abort()
				}
				s.awaitEnd()
				s.Conn = s.admit(s.Line)
				s.Peers[0].Conn = s.Conn
				for _, w := range windows {
					assert.GreaterOrEqual(s, s.word(s.offer(w), 0), harness.Hear[uint64](s.Line, "added"))
				}
			}, func(s *side) {
				hammers, want := s.hammerBoth(), spindle.ErrPeerLost
				s.Signal("hammering")
				if !byOwner {
					s.Conn.Abort()
					want = spindle.ErrClosed
				}
				s.Conn = s.dial(s.Node)
				for _, h := range hammers {
					added := h.failsWith(want)
					assert.GreaterOrEqual(s, must(s.attach().FetchAdd(s.Ctx, 0, 0))(s), added)
					harness.Tell(s.Line, "added", added)
				}
			})
		})
	}
}
