package onesided

// Windows across Suspend, and across a link that breaks and heals.

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/test/internal/harness"
)

var healing = spindle.Config{Reconnect: time.Hour, PeerTimeout: never}

func TestOperationsWaitOutASuspensionAndDirectAccessComesBack(t *testing.T) {
	play(t, scene{}, eachKind(func(s *side, k kind) {
		w := s.offer(s.open(k, 16, everything))
		s.Await("suspended")
		assert.Zero(s, s.word(w, 0))
		if s.card != nil {
			s.Until("the Regions to close", func() bool { return s.card.Counts().Live == 0 })
		}
		s.resume()
		s.hear()
		assert.EqualValues(s, 11, s.word(w, 0))
		require.NoError(s, w.Close())
	}), eachKind(func(s *side, k kind) {
		key := s.key()
		w := must(s.Conn.Attach(s.Ctx, key))(s)
		s.suspend()
		assert.False(s, w.Direct())
		old := uint64(untouched)
		kept, dropped := w.PostFetchAdd(0, 1, nil), w.PostFetchAdd(0, 100, &old)
		s.requirePending(kept)
		assert.True(s, dropped.Cancel())
		assert.ErrorIs(s, s.outcome(dropped), context.Canceled)
		assert.EqualValues(s, untouched, old)
		for _, err := range []error{
			errorOf(w.Swap(s.within(time.Millisecond), 0, 1000)),
			w.Put(s.within(time.Millisecond), 0, []byte("too late")),
			w.Flush(s.within(time.Millisecond)),
			errorOf(s.Conn.Attach(s.within(time.Millisecond), key)),
		} {
			assert.ErrorIs(s, err, context.DeadlineExceeded)
		}
		s.Signal("suspended")
		assert.EqualValues(s, 1, must(w.FetchAdd(s.Ctx, 0, 10))(s))
		require.NoError(s, w.Flush(s.Ctx))
		s.Until("direct access", func() bool { return w.Direct() == s.direct(k) })
		s.tell()
	}))
}

func TestAWindowMayCloseDuringASuspension(t *testing.T) {
	play(t, scene{}, eachKind(func(s *side, k kind) {
		w := s.offer(s.open(k, 16, everything))
		s.Await("suspended")
		require.NoError(s, w.Close())
		s.resume()
		s.hear()
		assert.Zero(s, s.word(w, 0))
	}), eachKind(func(s *side, _ kind) {
		w := s.attach()
		s.suspend()
		waiting := w.PostFetchAdd(0, 1, nil)
		s.Signal("suspended")
		assert.ErrorIs(s, s.outcome(waiting), spindle.ErrWindowClosed)
		s.assertAllFail(w, 0, spindle.ErrWindowClosed)
		s.tell()
	}))
}

// disturbing and disturbed are a pair of roles. The second runs a program on a
// window of each kind, for as long as the first disturbs their connection.
func disturbing(times int, disturb func(s *side, i int)) func(*side) {
	return func(s *side) {
		windows := s.offerBoth(programSize)
		for i := range times {
			s.hear()
			disturb(s, i)
			s.send(1, 0, 0)
		}
		for _, w := range windows {
			checkContent(s, w)
		}
	}
}

func disturbed(times int, after func(*side, kind, *remote)) func(*side) {
	return func(s *side) {
		windows := s.attachBoth()
		programs := []*program{newProgram(s, windows[0]), newProgram(s, windows[1])}
		for range times {
			over := s.Conn.PostRecv(tagged(1), nil)
			s.tell()
			for _, p := range programs {
				s.Go(func() {
					for running := true; running; {
						running = !isDone(over)
						p.run(20)
					}
				})
			}
			s.Wait()
		}
		for i, p := range programs {
			after(s, kinds[i], p.w)
			s.expectContent(p.model)
		}
	}
}

func TestSuspensionsUnderTrafficLoseAndDoubleNoOperation(t *testing.T) {
	times := harness.Scaled(12, 3)
	play(t, scene{}, disturbing(times, func(s *side, i int) {
		// Every other time, one suspension meets the renewals after the last.
		for range 1 + i%2 {
			s.suspend()
			s.resume()
		}
	}), disturbed(times, func(s *side, k kind, w *remote) {
		s.Until("direct access", func() bool { return w.Direct() == s.direct(k) })
	}))
}

func TestAUserMaySuspendWithItsOwnOperationsInFlight(t *testing.T) {
	play(t, scene{}, func(s *side) {
		for _, w := range s.offerBoth(hammerSize) {
			assert.Equal(s, harness.Hear[uint64](s.Line, "added"), s.word(w, 0))
		}
	}, func(s *side) {
		hammers := s.hammerBoth()
		for range harness.Scaled(6, 2) {
			s.suspend()
			s.resume()
			hammers[0].awaitProgress()
		}
		for _, h := range hammers {
			require.NoError(s, h.w.Close())
			harness.Tell(s.Line, "added", h.failsWith(spindle.ErrWindowClosed))
		}
	})
}

// faulty puts the injector around the main side's plugin.
func faulty(faults *fault.Injector) func(*harness.Side, *spindle.Config) {
	return func(s *harness.Side, c *spindle.Config) {
		for _, p := range plugins.Registered() {
			if s.IsMain() && p.Info().Name == s.Plugin.Name {
				c.Instances = []plugins.Plugin{faults.Wrap(p)}
			}
		}
	}
}

func TestEachOperationHappensExactlyOnceThoughTheLinkIsCut(t *testing.T) {
	faults, times := fault.New(*seed), harness.Scaled(12, 3)
	playOnPlugins(t, scene{Apart: true, Config: healing, Tune: faulty(faults)}, disturbing(times, func(s *side, i int) {
		rule := fault.Rule{Kind: fault.Cut, After: 1 + random(i).Int64N(100*kib), Times: 1}
		remove := must(faults.Add(rule))(s)
		s.Until("the link to heal", func() bool { return s.Conn.Reconnects() > i && s.Conn.Plugin() != "" })
		remove()
	}), disturbed(times, func(s *side, _ kind, w *remote) {
		assert.False(s, w.Direct())
		assert.Positive(s, s.Conn.Reconnects())
	}))
}

func TestUnderReconnectNothingIsDirectOrShared(t *testing.T) {
	play(t, scene{Config: healing}, owning(programSize, func(s *side, w *window) {
		s.recv(1, 1, piece)
		checkContent(s, w)
	}), using(func(s *side, w *remote) {
		assert.False(s, w.Direct())
		loan := s.loan(1, piece)
		assert.False(s, loan.Shared())
		require.NoError(s, loan.Send(s.Ctx, 1))
		p := newProgram(s, w)
		p.run(50)
		s.expectContent(p.model)
	}))
}

func TestWindowsAndLoansWorkWithFaultsOnOneSideOnly(t *testing.T) {
	role := func(s *side) {
		w := s.offer(s.open(allocated, 8, everything))
		require.Zero(s, must(s.attach().FetchAdd(s.Ctx, 0, 1))(s))
		for id := range 3 {
			s.lend(1, id, 4*piece)
			s.borrow(1, id, 4*piece).Release()
		}
		require.EqualValues(s, 1, s.word(w, 0))
	}
	playOnPlugins(t, scene{Apart: true, Tune: faulty(fault.New(*seed))}, role, role)
}
