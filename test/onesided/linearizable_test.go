package onesided

// Atomics from the owner and from peers on different plugins, all at once.

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/test/internal/card"
	"github.com/spindle-go/spindle/test/internal/harness"
)

type verb int

const (
	add verb = iota
	swap
	compareSwap
	xor
	verbs
)

// call is one operation on a word, with its result and times.
type call struct {
	Verb                verb
	Value, Compare, Old uint64
	Began, Ended        int64
}

func (c call) apply(word uint64) uint64 {
	switch {
	case c.Verb == add:
		return word + c.Value
	case c.Verb == xor:
		return word ^ c.Value
	case c.Verb == swap || word == c.Compare:
		return c.Value
	}
	return word
}

func linearizable(history []call) bool {
	var operations []porcupine.Operation
	for _, c := range history {
		operations = append(operations, porcupine.Operation{Input: c, Call: c.Began, Return: c.Ended})
	}
	return porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return uint64(0) },
		Step: func(state, input, _ any) (bool, any) {
			word, c := state.(uint64), input.(call)
			return c.Old == word, c.apply(word)
		},
	}, operations)
}

func TestTheCheckerRejectsALostUpdateAndAStaleResult(t *testing.T) {
	first := call{Verb: add, Value: 1, Began: 0, Ended: 10}
	assert.True(t, linearizable([]call{first, {Verb: add, Value: 1, Old: 1, Began: 5, Ended: 6}}))
	assert.False(t, linearizable([]call{first, {Verb: add, Value: 1, Began: 5, Ended: 6}}))
	assert.False(t, linearizable([]call{first, {Verb: compareSwap, Compare: 9, Began: 11, Ended: 12}}))
}

// client does a call on the word at off, and returns the old one.
type client func(off int64, c call) uint64

func (s *side) remoteClient(w *remote) client {
	return func(off int64, c call) uint64 {
		switch c.Verb {
		case add:
			return must(w.FetchAdd(s.Ctx, off, c.Value))(s)
		case swap:
			return must(w.Swap(s.Ctx, off, c.Value))(s)
		case compareSwap:
			return must(w.CompareSwap(s.Ctx, off, c.Compare, c.Value))(s)
		}
		word := []uint64{c.Value}
		require.NoError(s, spindle.GetAccumulate(s.Ctx, w, off, spindle.OpXor, word, word))
		return word[0]
	}
}

func (s *side) ownClient(w *window) client {
	words := []*atomic.Uint64{must(w.Word(0))(s), must(w.Word(8))(s)}
	return func(off int64, c call) uint64 {
		for word := words[off/8]; ; {
			if old := word.Load(); word.CompareAndSwap(old, c.apply(old)) {
				return old
			}
		}
	}
}

// now reads a clock that all processes share.
func (s *side) now() int64 {
	var now unix.Timespec
	require.NoError(s, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	return now.Nano()
}

// record is one client's history on the first word, and what it added to the second.
type record struct {
	Calls []call
	Added uint64
}

// contend goes on for the same time on every client, however fast it is. Calls on
// the first word are paced, so that the history stays short. Between them, those
// on the second come as densely as they can.
func (s *side) contend(do client, r *rand.Rand) (rec record) {
	const pace = int64(300 * time.Microsecond)
	var last uint64
	for end := s.now() + int64(harness.Patience(100*time.Millisecond)); s.now() < end || len(rec.Calls) < 20; runtime.Gosched() {
		c := call{Verb: verb(r.IntN(int(verbs))), Value: r.Uint64(), Compare: last, Began: s.now()}
		c.Old = do(0, c)
		c.Ended, last = s.now(), c.apply(c.Old)
		rec.Calls = append(rec.Calls, c)
		for next := c.Began + r.Int64N(pace); s.now() < next; rec.Added++ {
			do(8, call{Verb: add, Value: 1})
		}
	}
	return rec
}

func TestAtomicsOfTheOwnerAndOfPeersOnDifferentPluginsAreLinearizable(t *testing.T) {
	// Beside the first peer, which has the scene's plugin.
	others := []string{"tcp"}
	if runtime.GOOS == "linux" {
		others = append(others, "shm")
	}
	software := card.New(card.Options{Seed: *seed, Atomics: true})
	tune := func(s *harness.Side, c *spindle.Config) {
		switch {
		case c.Name == harness.MainName:
			c.Instances = []plugins.Plugin{software}
			for _, name := range append(others, "self", card.Name) {
				if name != s.Plugin.Name {
					c.Plugins = append(c.Plugins, name)
				}
			}
		case c.Name == card.Name:
			c.Instances, c.Plugins = []plugins.Plugin{software}, []string{card.Name}
		case s.Index > 0:
			c.Plugins = []string{others[s.Index-1]}
		}
	}
	playOnPlugins(t, scene{Apart: true, Unconnected: true, Peers: 1 + len(others), Tune: tune}, func(s *side) {
		s.admitPeers()
		onCard := must(s.Open(card.Name).Dial(s.Ctx, s.Listener.Addr()))(s)
		eachKind(func(s *side, k kind) {
			w := s.offer(s.open(k, 16, spindle.AccessAtomic))
			clients := []client{s.ownClient(w), s.remoteClient(must(onCard.Attach(s.Ctx, w.Key()))(s))}
			records := make([]record, len(clients))
			s.Sync("attached")
			for i, do := range clients {
				s.Go(func() { records[i] = s.contend(do, random(100+i)) })
			}
			s.Wait()
			for _, p := range s.Peers {
				records = append(records, harness.Hear[record](p.Line, "record"))
			}
			now := s.now()
			history, added := []call{{Verb: add, Old: s.word(w, 0), Began: now, Ended: now}}, uint64(0)
			for _, rec := range records {
				history, added = append(history, rec.Calls...), added+rec.Added
			}
			assert.Equal(s, added, s.word(w, 8))
			assert.True(s, linearizable(history), "a history of %d calls", len(history))
		})(s)
		assert.Positive(s, software.Counts().Done[plugins.CompareSwap])
	}, func(s *side) {
		s.Conn = s.dial(s.Node)
		assert.Equal(s, append([]string{s.Plugin.Name}, others...)[s.Index], s.Conn.Plugin())
		for range kinds {
			do := s.remoteClient(s.attach())
			s.Sync("attached")
			harness.Tell(s.Line, "record", s.contend(do, random(s.Index)))
		}
	})
}
