package onesided

// What the engine leaves to a card, and what it does when the card will not.

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/test/internal/card"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func TestTheCardMovesTheBytesAndDoesAtomicsOnlyIfItMay(t *testing.T) {
	const size = 10*kib + 1
	for name, atomics := range map[string]int{"plain": 0, "atomic": 1} {
		t.Run(name, func(t *testing.T) {
			options := card.Options{Atomics: atomics == 1, MaxBytes: 4 * kib, Depth: 2}
			playOnCard(t, scene{}, options, owning(size, func(*side, *window) {}), using(func(s *side, w *remote) {
				want, buf := s.card.Counts(), make([]byte, size)
				assert.Zero(s, must(w.FetchAdd(s.Ctx, 0, 1))(s))
				assert.EqualValues(s, 1, must(w.CompareSwap(s.Ctx, 0, 1, 2))(s))
				require.NoError(s, w.Put(s.Ctx, 0, harness.Payload(1, size)))
				require.NoError(s, w.Get(s.Ctx, 0, buf))
				s.requireMessage(buf, 1, size)
				want.Bytes[plugins.Read] += size
				want.Bytes[plugins.Write] += size
				want.Bytes[plugins.FetchAdd] += 8 * atomics
				want.Bytes[plugins.CompareSwap] += 8 * atomics
				assert.Equal(s, want.Bytes, s.card.Counts().Bytes)
			}))
		})
	}
}

func TestOperationsKeepTheirOrderOnACardThatIsSmallOrFails(t *testing.T) {
	for name, c := range map[string]struct {
		options card.Options
		spoil   func(*card.Plugin)
	}{
		"small":       {card.Options{Atomics: true, MaxBytes: 10 * kib, Depth: 1}, nil},
		"no atomics":  {card.Options{}, nil},
		"no Register": {card.Options{}, func(c *card.Plugin) { c.FailRegister(0) }},
		"no Post":     {card.Options{Atomics: true}, func(c *card.Plugin) { c.FailPost(0) }},
		"Post midway": {card.Options{Atomics: true, MaxBytes: 256}, func(c *card.Plugin) { c.FailPost(333) }},
	} {
		t.Run(name, func(t *testing.T) {
			playOnCard(t, scene{}, c.options, owning(programSize, checkContent), eachKind(func(s *side, _ kind) {
				if s.card.Mend(); c.spoil != nil {
					c.spoil(s.card)
				}
				refused := s.card.Counts().Refused
				p := newProgram(s, s.attach())
				p.run(300)
				assert.Equal(s, c.spoil != nil, s.card.Counts().Refused > refused)
				s.expectContent(p.model)
				s.tell()
			}))
		})
	}
}

func TestAMessageAndAFlushWaitForAWriteThatTheCardHolds(t *testing.T) {
	playOnCard(t, scene{}, card.Options{}, owning(8, func(s *side, w *window) {
		r := s.Conn.PostRecv(tagged(1), nil)
		s.Await("sent")
		s.requirePending(r)
		s.card.Mend()
		require.NoError(s, s.outcome(r))
		assert.Equal(s, "written!", string(w.Bytes()))
	}), using(func(s *side, w *remote) {
		s.card.Stall(0)
		put := w.PostPut(0, []byte("written!"))
		sent := s.Conn.PostSend(1, nil)
		assert.Error(s, w.Flush(s.within(moment)))
		assert.False(s, put.Cancel(), "the card has the operation")
		s.Signal("sent")
		require.NoError(s, spindle.WaitAll(s.Ctx, put, sent))
	}))
}

func TestCloseTakesAWindowFromACardThatNeverFinishes(t *testing.T) {
	counts := playRoughlyOnCard(t, scene{}, card.Options{}, func(s *side) {
		w := s.offer(s.open(exposed, 8, everything))
		s.Await("posted")
		require.NoError(s, w.Close())
		assert.Zero(s, s.card.Counts().Live)
		closed := slices.Clone(w.Bytes())
		s.card.Mend()
		s.Await("failed")
		assert.Equal(s, closed, w.Bytes())
	}, func(s *side) {
		w := s.attach()
		s.card.Stall(0)
		put := w.PostPut(0, []byte("too late"))
		s.Until("the card to have the Put", func() bool { return s.card.Counts().Posted[plugins.Write] == 1 })
		s.Signal("posted")
		assert.Error(s, s.outcome(put))
		s.Signal("failed")
	})
	assert.Zero(t, counts.Done[plugins.Write])
}
