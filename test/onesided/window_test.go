package onesided

// Making windows, and attaching to them.

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// alone plays a role that needs no peer.
func alone(t *testing.T, role func(*side)) {
	playOnPlugins(t, scene{Only: []string{oneProcess}}, role, func(*side) {})
}

func TestAPeerLearnsTheSizeAndRightsAndGoesDirectWhereItCan(t *testing.T) {
	const size = 5000
	play(t, scene{}, eachKind(func(s *side, k kind) {
		for a := spindle.AccessRead; a <= everything; a++ {
			w := s.offer(s.open(k, size, a))
			assert.Equal(s, make([]byte, size), w.Bytes())
		}
	}), eachKind(func(s *side, k kind) {
		for a := spindle.AccessRead; a <= everything; a++ {
			w := s.attach()
			assert.EqualValues(s, size, w.Size())
			assert.Equal(s, a, w.Access())
			if a != spindle.AccessAtomic {
				assert.Equal(s, s.direct(k), w.Direct(), "Direct, with the rights %03b", a)
			}
		}
	}))
}

func TestExposeUsesTheCallersOwnBytesAndNoOthers(t *testing.T) {
	const start, size = 3, 5001
	play(t, scene{}, func(s *side) {
		all := make([]byte, 2*size)
		w := s.offer(must(s.Node.Expose(all[start:start+size], spindle.AccessWrite))(s))
		assert.Same(s, &all[start], &w.Bytes()[0])
		s.hear()
		want := make([]byte, len(all))
		copy(want[start:], harness.Payload(1, size))
		s.requireSame(want, all, "the memory around the window")
	}, func(s *side) {
		w := s.attach()
		require.NoError(s, w.Put(s.Ctx, 0, harness.Payload(1, size)))
		assert.ErrorIs(s, w.Put(s.Ctx, size, []byte{1}), spindle.ErrOutOfRange, "within the slice's capacity")
		s.tell()
	})
}

func TestAWindowThatTheProgramHasDroppedStaysOpen(t *testing.T) {
	const size = 100 * kib
	play(t, scene{}, eachKind(func(s *side, k kind) {
		w := s.open(k, size, everything)
		harness.Fill(w.Bytes(), 1)
		s.offer(w)
		s.hear()
		for range 3 {
			runtime.GC()
			harness.Fill(make([]byte, size), 2)
		}
		s.tell()
	}), eachKind(func(s *side, _ kind) {
		w, buf := s.attach(), make([]byte, size)
		s.tell()
		s.hear()
		require.NoError(s, w.Get(s.Ctx, 0, buf))
		s.requireMessage(buf, 1, size)
	}))
}

func TestAWindowThatCannotBeMadeIsAnError(t *testing.T) {
	alone(t, func(s *side) {
		for _, size := range []int{-1, math.MinInt, 1<<40 + 1, math.MaxInt} {
			assert.Error(s, errorOf(s.Node.Alloc(size, everything)), "Alloc of %d bytes", size)
		}
		mem := make([]byte, 64)
		for start := 1; start < 8; start++ {
			assert.ErrorIs(s, errorOf(s.Node.Expose(mem[start:], spindle.AccessAtomic)), spindle.ErrMisaligned)
		}
		assert.Error(s, errorOf(s.Node.Expose(mem, everything+1)), "a right that does not exist")

		node := s.Open("closed")
		require.NoError(s, node.Close())
		assert.ErrorIs(s, errorOf(node.Expose(mem, everything)), spindle.ErrClosed)
		assert.ErrorIs(s, errorOf(node.Alloc(64, everything)), spindle.ErrClosed)
	})
}

func TestWordIsTheWindowsOwnAlignedMemory(t *testing.T) {
	alone(t, eachKind(func(s *side, k kind) {
		w := s.open(k, 28, everything)
		must(w.Word(16))(s).Store(math.MaxUint64)
		assert.Equal(s, slices.Concat(make([]byte, 16), slices.Repeat([]byte{0xff}, 8), make([]byte, 4)), w.Bytes())
		for _, off := range []int64{-8, 24, 32, math.MaxInt64 - 7, math.MinInt64} {
			assert.ErrorIs(s, errorOf(w.Word(off)), spindle.ErrOutOfRange, "offset %d", off)
		}
		for _, off := range []int64{1, 4, 15} {
			assert.ErrorIs(s, errorOf(w.Word(off)), spindle.ErrMisaligned, "offset %d", off)
		}
	}))
}

func TestKeysHaveOverAHundredBitsThatVary(t *testing.T) {
	alone(t, func(s *side) {
		mem := make([]byte, 16)
		first := must(s.Node.Expose(mem, everything))(s).Key()
		varied := make([]byte, len(first))
		for range 64 {
			for i, b := range must(s.Node.Expose(mem, everything))(s).Key() {
				varied[i] |= b ^ first[i]
			}
		}
		count := 0
		for _, b := range varied {
			count += bits.OnesCount8(b)
		}
		assert.Greater(s, count, 100)
	})
}

func TestOnlyTheExactKeyOfAnOpenWindowAttaches(t *testing.T) {
	play(t, scene{}, eachKind(func(s *side, k kind) {
		closed := s.open(k, 64, everything)
		require.NoError(s, closed.Close())
		s.offer(closed)
		s.offer(must(s.Open("other").Alloc(64, everything))(s))
		s.offer(s.open(k, 64, everything))
	}), eachKind(func(s *side, _ kind) {
		bad := [][]byte{s.key(), s.key(), nil, make([]byte, mib)}
		key := s.key()
		bad = append(bad, key[:len(key)-1], append(slices.Clone(key), 0), make([]byte, len(key)))
		for i := range key {
			near := slices.Clone(key)
			near[i] ^= 1 << (i % 8)
			bad = append(bad, near)
		}
		for i, key := range bad {
			_, err := s.Conn.Attach(s.Ctx, key)
			assert.ErrorIs(s, err, spindle.ErrBadKey, "key %d", i)
			assert.ErrorIs(s, err, spindle.ErrUnauthorized, "key %d", i)
		}
		must(s.Conn.Attach(s.Ctx, key))(s)
	}))
}

func TestAKeyWorksOnAnyConnectionAndEachAttachmentIsItsOwn(t *testing.T) {
	play(t, scene{}, eachKind(func(s *side, k kind) {
		w := s.offer(s.open(k, 64, everything))
		s.admit(s.Line)
		s.Signal("accepted")
		s.hear()
		assert.EqualValues(s, 5, s.word(w, 0))
	}), eachKind(func(s *side, _ kind) {
		key, second := s.key(), s.dial(s.Node)
		s.Await("accepted")
		var attached []*remote
		for i, c := range []*spindle.Conn{s.Conn, s.Conn, s.Node.Space("other").On(s.Conn), second} {
			attached = append(attached, must(c.Attach(s.Ctx, key))(s))
			assert.EqualValues(s, i, must(attached[i].FetchAdd(s.Ctx, 0, 1))(s))
		}
		require.NoError(s, attached[0].Close())
		require.NoError(s, second.Close())
		assert.EqualValues(s, 4, must(attached[1].FetchAdd(s.Ctx, 0, 1))(s))
		s.tell()
	}))
}

func TestAConnectionHasAtMost65536Attachments(t *testing.T) {
	playOnPlugins(t, scene{Only: []string{oneProcess}}, func(s *side) { s.offer(s.open(exposed, 64, everything)) }, func(s *side) {
		key := s.key()
		var last *remote
		for range 1 << 16 {
			last = must(s.Conn.Attach(s.Ctx, key))(s)
		}
		assert.ErrorContains(s, errorOf(s.Conn.Attach(s.Ctx, key)), "65")
		require.NoError(s, last.Close())
		require.NoError(s, last.Flush(s.Ctx)) // its place is free once the peer knows
		must(must(s.Conn.Attach(s.Ctx, key))(s).FetchAdd(s.Ctx, 0, 1))(s)
	})
}

func TestClosedWindowsAndAttachmentsLeaveNoDescriptorOrMapping(t *testing.T) {
	rounds := harness.Scaled(40, 2)
	// released runs rounds on a connection that stays open.
	released := func(s *side, round func(ownerFirst bool)) {
		round(true)
		s.Sync("warm")
		before := len(s.Holdings())
		for i := range rounds {
			round(i%2 == 0)
		}
		s.Until("all to be released", func() bool {
			return len(s.Holdings()) <= before && (s.card == nil || s.card.Counts().Live == 0)
		})
		s.Sync("released")
	}
	play(t, scene{}, eachKind(func(s *side, k kind) {
		released(s, func(bool) {
			w := s.offer(s.open(k, 8*kib, everything))
			s.hear()
			require.NoError(s, w.Close())
			s.tell()
		})
	}), eachKind(func(s *side, _ kind) {
		released(s, func(ownerFirst bool) {
			w := s.attach()
			require.NoError(s, w.Put(s.Ctx, 0, []byte("used")))
			if !ownerFirst {
				require.NoError(s, w.Close())
			}
			s.tell()
			s.hear()
		})
	}))
}

func TestAPeerFromBeforeWindowsGivesErrUnsupportedAndStillGetsLoans(t *testing.T) {
	playOnPlugins(t, scene{Only: []string{"shm", "tcp"}, Unconnected: true}, func(s *side) {
		s.Listener = must(s.Node.Listen(harness.Loopback))(s)
		s.Proxy = must(harness.NewProxy(s.Listener.Addr()))(s)
		// The peer's hello then offers no feature, like one of that release.
		s.Proxy.SetFilter(func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(`"features"`), []byte(`"unheeded"`)) })
		harness.Tell(s.Line, "address", s.Proxy.Addr())
		s.Conn = must(s.Listener.Accept(s.Ctx))(s)
		assert.ErrorIs(s, errorOf(s.Conn.Attach(s.Ctx, s.key())), errors.ErrUnsupported)
		loan := s.loan(1, piece)
		assert.False(s, loan.Shared())
		require.NoError(s, loan.Send(s.Ctx, 1))
	}, func(s *side) {
		s.Conn = s.dial(s.Node)
		s.offer(s.open(allocated, 8, everything))
		s.recv(1, 1, piece)
	})
}
