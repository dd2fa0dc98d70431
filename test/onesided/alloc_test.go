package onesided

import (
	"errors"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/testkit"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func skipUnderRace(t *testing.T) {
	if harness.Race {
		t.Skip("under -race, sync.Pool drops a quarter of what it is given: the run without it counts")
	}
}

// assertNoAllocations counts those of the whole process, after as many rounds to
// warm up. The runtime and the control plane make a few of their own meanwhile.
func (s *side) assertNoAllocations(rounds, messageBytes int, round func() error) {
	var stats [2]runtime.MemStats
	for i := range stats {
		for range rounds {
			if err := round(); err != nil {
				require.NoError(s, err)
			}
		}
		runtime.ReadMemStats(&stats[i])
	}
	assert.Less(s, int(stats[1].Mallocs-stats[0].Mallocs), max(rounds/2, rounds*s.AllocationsToRegister(messageBytes)), "allocations in %d rounds", rounds)
}

func TestDirectOperationsAllocateNothing(t *testing.T) {
	skipUnderRace(t)
	playOnPlugins(t, scene{Only: []string{"shm", "verbs"}}, owning(8*kib, func(*side, *window) {}), using(func(s *side, w *remote) {
		if !w.Direct() {
			return
		}
		testkit.StockWaiters()
		buf, values, old := make([]byte, 5*kib), make([]float64, 4), new(uint64)
		released := func(r *spindle.Request) error {
			defer r.Release()
			return s.outcome(r)
		}
		s.assertNoAllocations(harness.Scaled(200, 100), 0, func() error {
			return errors.Join(
				w.Put(s.Ctx, 8, buf[:8]), w.Put(s.Ctx, 8, buf), w.Get(s.Ctx, 8, buf[:8]), w.Get(s.Ctx, 8, buf),
				errorOf(w.FetchAdd(s.Ctx, 0, 1)), errorOf(w.CompareSwap(s.Ctx, 0, 1, 2)), errorOf(w.Swap(s.Ctx, 0, 0)),
				spindle.Accumulate(s.Ctx, w, 8, spindle.OpSum, values), spindle.GetAccumulate(s.Ctx, w, 8, spindle.OpMax, values, values),
				released(w.PostPut(8, buf)), released(w.PostGet(8, buf)), released(w.PostFetchAdd(0, 1, old)), w.Flush(s.Ctx),
			)
		})
	}))
}

func TestLoansAndBorrowsAllocateNothing(t *testing.T) {
	skipUnderRace(t)
	both := func(s *side) {
		testkit.StockWaiters() // only once: the other side may share the process, and be counting
		for _, size := range []int{8, 4 * kib, 100 * kib} {
			s.assertNoAllocations(harness.Scaled(200, 100), size, func() error {
				loan, err := s.Conn.Loan(size)
				if err == nil {
					err = loan.Send(s.Ctx, 1)
				}
				if err != nil {
					return err
				}
				b, err := s.Conn.Borrow(s.Ctx, tagged(1))
				b.Release()
				return err
			})
		}
	}
	playOnPlugins(t, scene{}, both, both)
}
