package schedule

import (
	"fmt"
	"math/bits"
	"testing"

	"github.com/stretchr/testify/require"
)

type planner func([]Step, Call) []Step

var planners = map[string]planner{
	"Barrier": Barrier, "Bcast": Bcast, "Reduce": Reduce, "AllReduce": AllReduce,
	"Gather": Gather, "Scatter": Scatter, "AllGather": AllGather, "AllToAll": AllToAll,
}

// cost is the most that any rank has needed.
type cost struct{ messages, peers, rounds, elementsSent int }

// simulate plays every rank's plan, with sends that wait for their receives.
func simulate(t *testing.T, plan planner, c Call) (worst cost) {
	t.Helper()
	type rank struct {
		steps          []Step
		sent, received bool
		began, ends    int // the rounds that lie before its step, and before the next
		peers          map[int]bool
		cost
	}
	ranks, runnable := make([]rank, c.Size), make([]int, c.Size)
	for c.Rank = range ranks {
		ranks[c.Rank] = rank{steps: plan(nil, c), peers: map[int]bool{}}
		runnable[c.Rank] = c.Rank
	}
	transfer := func(from, to int) {
		a, b := &ranks[from], &ranks[to]
		if len(a.steps) == 0 || len(b.steps) == 0 || a.sent || b.received || a.steps[0].To != to || b.steps[0].From != from {
			return
		}
		if n := a.steps[0].Send.Len(); n != b.steps[0].Recv.Len() || from == to {
			t.Fatalf("rank %d takes %+v where rank %d takes %+v", from, a.steps[0], to, b.steps[0])
		}
		a.sent, b.received, a.peers[to], b.peers[from] = true, true, true, true
		a.messages++
		b.messages++
		a.elementsSent += a.steps[0].Send.Len()
		end := max(a.began, b.began) + 1
		a.ends, b.ends = max(a.ends, end), max(b.ends, end)
		runnable = append(runnable, from, to)
	}
	for ; len(runnable) != 0; runnable = runnable[1:] {
		me := runnable[0]
		r := &ranks[me]
		if len(r.steps) == 0 {
			continue
		}
		s := r.steps[0]
		if s.To != Nobody {
			transfer(me, s.To)
		}
		if s.From != Nobody {
			transfer(s.From, me)
		}
		if (r.sent || s.To == Nobody) && (r.received || s.From == Nobody) {
			r.steps, r.sent, r.received, r.began = r.steps[1:], false, false, r.ends
			runnable = append(runnable, me)
		}
	}
	for i, r := range ranks {
		if len(r.steps) != 0 {
			t.Fatalf("rank %d of %+v is stuck at %+v", i, c, r.steps[0])
		}
		worst = cost{max(worst.messages, r.messages), max(worst.peers, len(r.peers)), max(worst.rounds, r.ends), max(worst.elementsSent, r.elementsSent)}
	}
	return worst
}

func TestSmallCollectivesGrowAsTheLogarithmUpTo4096Ranks(t *testing.T) {
	for name, plan := range planners {
		for _, size := range []int{16, 256, 1000, 4095, 4096} {
			got, log := simulate(t, plan, Call{Size: size, Root: size / 3, Count: 1, Width: 8}), bits.Len(uint(size-1))
			if size&(size-1) == 0 {
				t.Logf("%-9s %4d ranks: %2d messages sent and received, %2d connections, %2d rounds", name, size, got.messages, got.peers, got.rounds)
			}
			require.LessOrEqual(t, got.messages, 2*log+cellRanks, "%s, %d ranks", name, size)
			require.LessOrEqual(t, got.peers, 2*log, "%s, %d ranks", name, size)
			require.LessOrEqual(t, got.rounds, log+2*cellRanks, "%s, %d ranks", name, size)
			require.GreaterOrEqual(t, got.rounds, log-1, "%s, %d ranks: news cannot spread faster", name, size)
		}
	}
}

func TestNoRankSendsALongVectorMoreThanThreeTimes(t *testing.T) {
	for _, name := range []string{"Bcast", "Reduce", "AllReduce"} {
		for _, size := range []int{3, 64, 4096} {
			const count = 1 << 18
			got := simulate(t, planners[name], Call{Size: size, Root: 1, Count: count, Width: 8})
			require.LessOrEqual(t, got.elementsSent, 3*count, "%s, %d ranks", name, size)
			require.LessOrEqual(t, got.peers, 3, "%s, %d ranks", name, size)
		}
	}
}

func TestNoPlanDeadlocksOrDisagreesOnALength(t *testing.T) {
	for name, plan := range planners {
		t.Run(name, func(t *testing.T) {
			for size := 1; size <= 33; size++ {
				for _, count := range []int{0, 1, 64, 65, 127, 128, 1023, 1024, 16384, 16385, 70001} {
					for _, root := range []int{0, size / 2, size - 1} {
						c := Call{Size: size, Root: root, Count: count, Width: 8}
						require.Equal(t, size > 1, simulate(t, plan, c).messages > 0, fmt.Sprint(c))
					}
				}
			}
		})
	}
}
