package rdma

import (
	"bytes"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// A window holds a counter for each peer, a block that is only read, and one
// that is only written.
const (
	block      = 256 * kib
	readAt     = 4 * kib
	writeAt    = readAt + block
	windowSize = writeAt + block

	readID, writeID = 1, 2
	allAccess       = spindle.AccessRead | spindle.AccessWrite | spindle.AccessAtomic
)

func counterAt(peer int) int64 { return 8 * int64(peer) }

// eachWindow runs f in a subtest for each way to make a window.
func eachWindow(t *testing.T, f func(t *testing.T, open func(*side) *spindle.Window)) {
	for name, create := range map[string]func(*spindle.Node) (*spindle.Window, error){
		"Expose": func(n *spindle.Node) (*spindle.Window, error) { return n.Expose(make([]byte, windowSize), allAccess) },
		"Alloc":  func(n *spindle.Node) (*spindle.Window, error) { return n.Alloc(windowSize, allAccess) },
	} {
		t.Run(name, func(t *testing.T) {
			f(t, func(s *side) *spindle.Window {
				w, err := create(s.Node)
				require.NoError(s, err)
				harness.Fill(w.Bytes()[readAt:writeAt], readID)
				return w
			})
		})
	}
}

func attach(s *side) *spindle.RemoteWindow {
	w, err := s.Conn.Attach(s.Ctx, harness.Hear[[]byte](s.Line, "key"))
	require.NoError(s, err)
	if s.Plugin.Name == "verbs" {
		require.True(s, w.Direct(), "the card should do the work")
	}
	return w
}

// operations returns one of each kind. Each checks what it can when it succeeds.
func operations(s *side, w *spindle.RemoteWindow) map[string]func() error {
	data, buf, postedBuf := harness.Payload(writeID, block), make([]byte, block), make([]byte, block)
	var added uint64
	return map[string]func() error{
		"Put": func() error { return w.Put(s.Ctx, writeAt, data) },
		"Get": func() error {
			clear(buf)
			if err := w.Get(s.Ctx, readAt, buf); err != nil {
				return err
			}
			return harness.Check(buf, readID)
		},
		"FetchAdd": func() error {
			old, err := w.FetchAdd(s.Ctx, counterAt(s.Index), 1)
			if err == nil {
				require.Equal(s, added, old)
				added++
			}
			return err
		},
		"posted": func() error {
			return spindle.WaitAll(s.Ctx, w.PostPut(writeAt, data[:8]), w.PostGet(readAt, postedBuf), w.PostPut(writeAt, data))
		},
	}
}

// operateUntilLost repeats every kind of operation at once, and returns when each
// has succeeded a few times.
func operateUntilLost(s *side, w *spindle.RemoteWindow) {
	var cold atomic.Int32
	for name, operate := range operations(s, w) {
		cold.Add(1)
		s.Go(func() {
			for done := 1; s.Ctx.Err() == nil; done++ {
				if err := operate(); err != nil {
					require.ErrorIs(s, err, spindle.ErrPeerLost, name)
					return
				}
				if done == 3 {
					cold.Add(-1)
				}
			}
		})
	}
	s.Until("operations of every kind", func() bool { return cold.Load() == 0 })
}

func TestATargetKilledAmongOperationsFailsThemAll(t *testing.T) {
	eachWindow(t, func(t *testing.T, open func(*side) *spindle.Window) {
		scene{Apart: true, Config: noTimeout}.Run(t, func(s *side) {
			w := attach(s)
			operateUntilLost(s, w)
			s.Peers[victim].Kill()
			s.Wait()
			for name, operate := range operations(s, w) {
				assert.ErrorIs(s, operate(), spindle.ErrPeerLost, "a later %s", name)
			}
			assert.ErrorIs(s, w.Flush(s.Ctx), spindle.ErrPeerLost)
			assert.NoError(s, w.Close())
		}, func(s *side) {
			harness.Tell(s.Line, "key", open(s).Key())
			s.AwaitKill()
		})
	})
}

func TestAPeerKilledAmongItsOperationsLeavesTheWindowToOthers(t *testing.T) {
	const rounds = 3
	eachWindow(t, func(t *testing.T, open func(*side) *spindle.Window) {
		scene{Apart: true, Peers: 2, Config: noTimeout}.Run(t, func(s *side) {
			w := open(s)
			for _, p := range s.Peers {
				harness.Tell(p.Line, "key", w.Key())
			}
			s.Sync("under way")
			s.Peers[victim].Kill()
			s.Until("the loss", func() bool { return s.Conn.Err() != nil })
			assert.ErrorIs(s, s.Conn.Err(), spindle.ErrPeerLost)
			s.Sync("killed")
			s.Sync("served")

			counter, err := w.Word(counterAt(bystander))
			require.NoError(s, err)
			assert.EqualValues(s, rounds, counter.Load())
			require.NoError(s, w.Close())
			assert.NoError(s, harness.Check(w.Bytes()[readAt:writeAt], readID))
			assert.NoError(s, harness.Check(w.Bytes()[writeAt:], writeID))
			clear(w.Bytes()[writeAt:])
			closed := slices.Clone(w.Bytes())
			s.Sync("closed")
			s.Sync("refused")
			assert.True(s, bytes.Equal(closed, w.Bytes()), "a closed window has changed")
		}, func(s *side) {
			w := attach(s)
			if s.Index == victim {
				operateUntilLost(s, w)
				s.Sync("under way")
				s.AwaitKill()
			}
			all := operations(s, w)
			s.Sync("under way")
			s.Sync("killed")
			for name, operate := range all {
				for range rounds {
					require.NoError(s, operate(), name)
				}
			}
			s.Sync("served")
			s.Sync("closed")
			for name, operate := range all {
				assert.ErrorIs(s, operate(), spindle.ErrWindowClosed, name)
			}
			s.Sync("refused")
		})
	})
}
