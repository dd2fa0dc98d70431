package onesided

// Closing a window, an attachment, a connection or a node.

import (
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestAClosedWindowRefusesEveryCallAndKeepsItsContent(t *testing.T) {
	const size = 3*4096 + 5
	play(t, scene{}, eachKind(func(s *side, k kind) {
		w := s.offer(s.open(k, size, everything))
		old, word := w.Bytes()[8:], must(w.Word(0))(s)
		s.hear()
		for range 2 {
			s.Go(func() { assert.NoError(s, w.Close()) })
		}
		s.Wait()
		require.NoError(s, w.Close())
		s.tell()
		s.hear()
		// Nothing but old and word refers to the memory from here on.
		for range 3 {
			runtime.GC()
			harness.Fill(s.open(k, size, everything).Bytes(), 2)
		}
		s.requireSame(harness.Payload(1, size)[8:], old, "a slice from before Close")
		assert.Equal(s, binary.NativeEndian.Uint64(harness.Payload(1, 8))+1, word.Add(1))
		clear(old)
	}), eachKind(func(s *side, _ kind) {
		w := s.attach()
		require.NoError(s, w.Put(s.Ctx, 0, harness.Payload(1, size)))
		s.tell()
		s.hear()
		s.assertAllFail(w, 8, spindle.ErrWindowClosed, spindle.ErrClosed)
		assert.ErrorIs(s, w.Flush(s.Ctx), spindle.ErrWindowClosed)
		assert.False(s, w.Direct())
		assert.NoError(s, w.Close())
		s.tell()
	}))
}

func TestAClosedAttachmentCompletesWhatWasPostedAndRefusesTheRest(t *testing.T) {
	const size, count = 8 + 3*piece, 50
	play(t, scene{}, owning(size, checkContent), using(func(s *side, w *remote) {
		var requests []*spindle.Request
		for id := range count {
			requests = append(requests, w.PostPut(8, harness.Payload(id, size-8)), w.PostFetchAdd(0, 1, nil))
		}
		buf := make([]byte, size)
		requests = append(requests, w.PostGet(0, buf))
		require.NoError(s, w.Close())
		require.NoError(s, w.Close())
		s.assertAllFail(w, 0, spindle.ErrWindowClosed)
		require.NoError(s, spindle.WaitAll(s.Ctx, requests...))
		want := append(binary.NativeEndian.AppendUint64(nil, count), harness.Payload(count-1, size-8)...)
		s.requireSame(want, buf, "the last Get")
		s.expectContent(want)
	}))
}

func TestAnAttachmentMayCloseWhileOtherGoroutinesUseIt(t *testing.T) {
	rounds := harness.Scaled(4, 1)
	play(t, scene{}, eachKind(func(s *side, k kind) {
		for range rounds {
			w := s.offer(s.open(k, hammerSize, everything))
			added := harness.Hear[uint64](s.Line, "added")
			assert.Equal(s, added, s.word(w, 0))
		}
	}), eachKind(func(s *side, _ kind) {
		for range rounds {
			w := s.attach()
			h := s.hammer(w)
			h.awaitProgress()
			require.NoError(s, w.Close())
			harness.Tell(s.Line, "added", h.failsWith(spindle.ErrWindowClosed))
		}
	}))
}

func TestNothingChangesAfterCloseThoughPeersHammer(t *testing.T) {
	rounds := harness.Scaled(5, 1)
	play(t, scene{Peers: 2}, eachKind(func(s *side, k kind) {
		for range rounds {
			w := s.open(k, hammerSize, everything)
			mem := w.Bytes()
			harness.Fill(mem[hammered:], 1)
			s.offer(w)
			s.Sync("hammering")
			require.NoError(s, w.Close())
			closed := slices.Clone(mem)
			var added uint64
			for _, p := range s.Peers {
				added += harness.Hear[uint64](p.Line, "added")
			}
			s.requireSame(closed, mem, "the window, some time after Close")
			assert.Equal(s, added, binary.NativeEndian.Uint64(mem), "the additions that succeeded")
			s.requireMessage(mem[hammered:], 1, hammerSize-hammered)
		}
	}), eachKind(func(s *side, _ kind) {
		for range rounds {
			h := s.hammer(s.attach())
			h.awaitProgress()
			s.Sync("hammering")
			harness.Tell(s.Line, "added", h.failsWith(spindle.ErrWindowClosed))
		}
	}))
}

func TestCloseRacesAttach(t *testing.T) {
	rounds := harness.Scaled(50, 2)
	play(t, scene{}, eachKind(func(s *side, k kind) {
		r := random(0)
		for range rounds {
			w := s.offer(s.open(k, 16, everything))
			dawdle(r)
			require.NoError(s, w.Close())
			closed := s.word(w, 0)
			s.tell()
			assert.Equal(s, closed, harness.Hear[uint64](s.Line, "added"))
			assert.Equal(s, closed, s.word(w, 0))
		}
	}), eachKind(func(s *side, _ kind) {
		for range rounds {
			var added uint64
			w, err := s.Conn.Attach(s.Ctx, s.key())
			for err == nil {
				if _, err = w.FetchAdd(s.Ctx, 0, 1); err == nil {
					added++
				}
			}
			require.True(s, errors.Is(err, spindle.ErrBadKey) || errors.Is(err, spindle.ErrWindowClosed), "%v", err)
			s.hear()
			harness.Tell(s.Line, "added", added)
		}
	}))
}

func TestCloseDoesNotWaitOutAStoppedPeer(t *testing.T) {
	play(t, scene{Apart: true, Config: spindle.Config{PeerTimeout: never}}, func(s *side) {
		windows := s.offerBoth(hammerSize)
		s.Await("hammering")
		s.Peers[0].Stop()
		closed := make([][]byte, len(windows))
		for i, w := range windows {
			s.Go(func() {
				assert.NoError(s, w.Close())
				closed[i] = slices.Clone(w.Bytes())
			})
		}
		s.Wait()
		s.Peers[0].Continue()
		s.Await("failed")
		for i, w := range windows {
			s.requireSame(closed[i], w.Bytes(), "a window from %s, after its peer has woken", kinds[i])
		}
	}, func(s *side) {
		hammers := s.hammerBoth()
		s.Signal("hammering")
		for _, h := range hammers {
			if s.Plugin.Registers() {
				// A card that meets a closed Region breaks its link.
				h.failsWith(spindle.ErrWindowClosed, spindle.ErrPeerLost)
			} else {
				h.failsWith(spindle.ErrWindowClosed)
			}
		}
		s.Signal("failed")
	})
}

// Whoever closes, each operation either succeeds and counts, or fails and does not.
func TestAnOrderlyCloseGivesEveryOperationInFlightItsTrueOutcome(t *testing.T) {
	closeConn, closeNode := func(s *side) error { return s.Conn.Close() }, func(s *side) error { return s.Node.Close() }
	for name, c := range map[string]struct {
		byOwner bool
		close   func(*side) error
	}{
		"owner's connection": {true, closeConn}, "user's connection": {false, closeConn},
		"owner's node": {true, closeNode}, "user's node": {false, closeNode},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, scene{}, func(s *side) {
				windows := s.offerBoth(hammerSize)
				s.Await("hammering")
				if c.byOwner {
					require.NoError(s, c.close(s))
				}
				s.awaitEnd()
				for i, w := range windows {
					assert.Equal(s, harness.Hear[uint64](s.Line, "added"), s.word(w, 0), "a window from %s", kinds[i])
				}
			}, func(s *side) {
				hammers := s.hammerBoth()
				s.Signal("hammering")
				if !c.byOwner {
					require.NoError(s, c.close(s))
				}
				for _, h := range hammers {
					harness.Tell(s.Line, "added", h.failsWith(spindle.ErrClosed))
				}
				s.awaitEnd()
				for _, h := range hammers {
					s.assertAllFail(h.w, 0, spindle.ErrClosed)
				}
				err := errorOf(s.Conn.Attach(s.Ctx, []byte("any key")))
				assert.True(s, errors.Is(err, spindle.ErrClosed) || errors.Is(err, spindle.ErrBadKey), "%v", err)
				assert.NotErrorIs(s, err, io.EOF)
			})
		})
	}
}

func TestNodeCloseClosesItsWindows(t *testing.T) {
	play(t, scene{}, func(s *side) {
		windows := s.offerBoth(hammerSize)
		s.Await("hammering")
		require.NoError(s, s.Node.Close())
		closed := [][]byte{slices.Clone(windows[0].Bytes()), slices.Clone(windows[1].Bytes())}
		s.Await("failed")
		for i, w := range windows {
			s.requireSame(closed[i], w.Bytes(), "a window from %s, after Node.Close", kinds[i])
			assert.NoError(s, w.Close())
		}
	}, func(s *side) {
		hammers := s.hammerBoth()
		s.Signal("hammering")
		for _, h := range hammers {
			h.failsWith(spindle.ErrClosed)
		}
		s.Signal("failed")
	})
}
