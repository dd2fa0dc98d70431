package group_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/testkit"
)

// vector is what a rank gives to a collective.
func vector(rank, count int) []int64 {
	v := make([]int64, count)
	for i := range v {
		v[i] = int64(rank+1)*1_000_003 + int64(i)*int64(2*rank+1)
	}
	return v
}

func same[T comparable](what string, got, want []T, err error) error {
	if err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("%s: the result is wrong", what)
	}
	return err
}

// serial holds the results that one process would compute.
type serial struct {
	count       int
	sum, joined []int64
}

func newSerial(size, count int) serial {
	s := serial{count: count, sum: make([]int64, count)}
	for rank := range size {
		v := vector(rank, count)
		s.joined = append(s.joined, v...)
		for i := range v {
			s.sum[i] += v[i]
		}
	}
	return s
}

func (s serial) block(rank int) []int64 { return s.joined[rank*s.count:][:s.count] }

func (s serial) rooted(ctx context.Context, g *group.Group, root int) error {
	what := func(call string) string {
		return fmt.Sprintf("%s of %d from root %d at rank %d of %d", call, s.count, root, g.Rank(), g.Size())
	}
	mine, wantSum := s.block(g.Rank()), s.block(g.Rank())
	var all, wantAll []int64
	if g.Rank() == root {
		all, wantAll, wantSum = make([]int64, len(s.joined)), s.joined, s.sum
	}
	copied, summed, part := slices.Clone(mine), slices.Clone(mine), make([]int64, s.count)
	return errors.Join(
		same(what("Bcast"), copied, s.block(root), group.BcastSlice(ctx, g, root, copied)),
		same(what("Reduce"), summed, wantSum, group.Reduce(ctx, g, root, group.Sum, summed)),
		same(what("Gather"), all, wantAll, group.Gather(ctx, g, root, mine, all)),
		same(what("Scatter"), part, mine, group.Scatter(ctx, g, root, wantAll, part)),
	)
}

func (s serial) unrooted(ctx context.Context, g *group.Group) error {
	what := func(call string) string {
		return fmt.Sprintf("%s of %d at rank %d of %d", call, s.count, g.Rank(), g.Size())
	}
	summed, all := slices.Clone(s.block(g.Rank())), make([]int64, len(s.joined))
	out, in, wantIn := slices.Clone(s.joined), make([]int64, len(s.joined)), make([]int64, len(s.joined))
	for i := range out {
		out[i] += int64(g.Rank()) << 48
		wantIn[i] = s.block(g.Rank())[i%s.count] + int64(i/s.count)<<48
	}
	return errors.Join(
		same(what("AllReduce"), summed, s.sum, group.AllReduce(ctx, g, group.Sum, summed)),
		same(what("AllGather"), all, s.joined, group.AllGather(ctx, g, s.block(g.Rank()), all)),
		same(what("AllToAll"), in, wantIn, group.AllToAll(ctx, g, out, in)),
		same(what("AllToAll in place"), out, wantIn, group.AllToAll(ctx, g, out, out)),
	)
}

// firstRanks gives each member the group of the first size ranks, if it is among them.
func (c *crew) firstRanks(size int) []*group.Group {
	return c.derive(c.groups, func(g *group.Group) (*group.Group, error) {
		if g.Rank() >= size {
			return g.Split(c.ctx, group.Undefined, 0)
		}
		return g.Split(c.ctx, 0, 0)
	})
}

func TestCollectivesGiveTheSerialResultForEverySizeAndRoot(t *testing.T) {
	most := testkit.Rounds(17, 9)
	c := newCrew(t, most)
	for size := 1; size <= most; size++ {
		groups := c.firstRanks(size)
		// Empty, small, with blocks that go directly, and in segments.
		for _, count := range []int{0, 3, 1030, 16390} {
			s := newSerial(size, count)
			require.NoError(t, errors.Join(together(groups, func(g *group.Group) error {
				for root := range size {
					if count > 2000 && root != size/2 && size > 5 {
						continue // the long ones take every root in the smaller groups
					}
					if err := s.rooted(c.ctx, g, root); err != nil {
						return err
					}
				}
				return s.unrooted(c.ctx, g)
			})...))
		}
	}
}

func TestLongVectorsAreRightOnEveryPlugin(t *testing.T) {
	for _, plugin := range []string{"shm", "tcp"} {
		c, s := newCrew(t, 3, plugin), newSerial(3, 300_001)
		c.all(func(g *group.Group) error { return errors.Join(s.rooted(c.ctx, g, 1), s.unrooted(c.ctx, g)) })
	}
}

func TestNobodyLeavesABarrierBeforeAllHaveEntered(t *testing.T) {
	c := newCrew(t, 9)
	for size := 1; size <= 9; size++ {
		var entered atomic.Int64
		require.NoError(t, errors.Join(together(c.firstRanks(size), func(g *group.Group) error {
			for round := range 20 {
				entered.Add(1)
				if err := g.Barrier(c.ctx); err != nil {
					return err
				}
				if n := entered.Load(); n < int64(size*(round+1)) {
					return fmt.Errorf("left barrier %d after %d entries", round, n)
				}
			}
			return nil
		})...))
	}
}

func TestFloatingPointSumsHaveTheSameBitsOnEveryRankAndInEveryRun(t *testing.T) {
	c := newCrew(t, 7)
	for _, count := range []int{5, 5000, 40_000} {
		var first []float64
		for range 3 {
			results := make([][]float64, 7)
			c.all(func(g *group.Group) error {
				rng, vals := rand.New(rand.NewPCG(1, uint64(g.Rank()))), make([]float64, count)
				for i := range vals {
					vals[i] = math.Ldexp(rng.NormFloat64(), rng.IntN(60))
				}
				vals[0] = math.Float64frombits(0x7ff8<<48 | uint64(g.Rank())) // NaNs that differ
				results[g.Rank()] = vals
				return group.AllReduce(c.ctx, g, group.Sum, vals)
			})
			if first == nil {
				first = results[0]
			}
			for _, vals := range results {
				require.True(t, slices.EqualFunc(first, vals, func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }))
			}
		}
	}
}

func reduces[T group.Number](c *crew, op group.Op, want T, given ...T) {
	c.t.Helper()
	c.all(func(g *group.Group) error {
		vals := slices.Repeat([]T{given[g.Rank()]}, 7)
		return same(fmt.Sprintf("%v of %T", op, want), vals, slices.Repeat([]T{want}, 7), group.AllReduce(c.ctx, g, op, vals))
	})
}

func TestEachOperationDoesWhatItsNameSays(t *testing.T) {
	type celsius float32
	c := newCrew(t, 3)
	reduces[uint8](c, group.Sum, 44, 100, 100, 100)
	reduces[celsius](c, group.Sum, 7.5, 1, 2.5, 4)
	reduces(c, group.Sum, 6+3i, 1+1i, 2+1i, 3+1i)
	reduces[complex64](c, group.Prod, -2, 1i, 1i, 2)
	reduces(c, group.Prod, -24, 2, -3, 4)
	reduces[int8](c, group.Min, -3, 2, -3, 4)
	reduces[uint16](c, group.Max, 65535, 2, 65535, 4)
	reduces(c, group.Max, math.Inf(1), 0, math.Inf(1), -1)
	reduces[uint32](c, group.And, 0b100, 0b110, 0b101, 0b111)
	reduces[int32](c, group.Or, 0b111, 0b100, 0b001, 0b110)
	reduces[uint64](c, group.Xor, 0b011, 0b100, 0b001, 0b110)
	reduces[int16](c, group.LogicalAnd, 1, 2, 4, 8)
	reduces[uint](c, group.LogicalAnd, 0, 2, 0, 8)
	reduces[int64](c, group.LogicalOr, 1, 0, 0, 8)
	reduces[uintptr](c, group.LogicalXor, 0, 2, 0, 8)
}

func TestMinLocAndMaxLocFindTheLowestIndexOfTheExtreme(t *testing.T) {
	c, given := newCrew(t, 5), []float64{3, 1, 9, 1, 9}
	c.all(func(g *group.Group) error {
		own := group.Loc[float64]{Value: given[g.Rank()], Index: g.Rank()}
		least, greatest := []group.Loc[float64]{own}, []group.Loc[float64]{own}
		wantGreatest := own
		if g.Rank() == 3 {
			wantGreatest = group.Loc[float64]{Value: 9, Index: 2}
		}
		return errors.Join(
			same("MinLoc", least, []group.Loc[float64]{{Value: 1, Index: 1}}, group.AllReduceFunc(c.ctx, g, group.MinLoc, least)),
			same("MaxLoc", greatest, []group.Loc[float64]{wantGreatest}, group.ReduceFunc(c.ctx, g, 3, group.MaxLoc, greatest)),
		)
	})
	nan, one := group.Loc[float64]{Value: math.NaN(), Index: 5}, group.Loc[float64]{Value: 1}
	for _, got := range []group.Loc[float64]{group.MinLoc(nan, one), group.MinLoc(one, nan), group.MaxLoc(nan, one), group.MaxLoc(one, nan)} {
		require.Equal(t, 5, got.Index)
	}
}

func TestWrongArgumentsAreRefusedAndLeaveTheGroupWorking(t *testing.T) {
	c := newCrew(t, 2)
	g, ints := c.groups[0], make([]int, 3)
	_, splitErr := g.Split(c.ctx, -1, 0)
	for i, err := range []error{
		g.Bcast(c.ctx, 2, nil), g.Bcast(c.ctx, group.AnySource, nil), splitErr,
		group.AllReduce(c.ctx, g, group.And, []float64{1}), group.AllReduce(c.ctx, g, group.Max, []complex64{1}),
		group.AllReduce(c.ctx, g, 0, ints), group.AllReduce(c.ctx, g, 200, ints), group.AllReduceFunc(c.ctx, g, nil, ints),
		group.BcastSlice(c.ctx, g, 0, []string{"a"}), group.AllGather(c.ctx, g, ints, ints), group.Gather(c.ctx, g, 0, ints, nil),
		group.Scatter(c.ctx, g, 0, ints, ints), group.AllToAll(c.ctx, g, ints, ints), g.Send(c.ctx, 2, 0, nil), g.Send(c.ctx, group.AnySource, 0, nil),
	} {
		require.ErrorIs(t, err, group.ErrInvalid, "case %d", i)
	}
	c.all(func(g *group.Group) error { return g.Barrier(c.ctx) })
}

func TestCollectivesFromManyGoroutinesTakeTurns(t *testing.T) {
	c := newCrew(t, 3)
	c.all(func(g *group.Group) error {
		return errors.Join(together(slices.Repeat([]*group.Group{g}, 8), func(g *group.Group) (err error) {
			for i := 0; i < 50 && err == nil; i++ {
				vals := []int{g.Rank()}
				err = same("AllReduce", vals, []int{3}, group.AllReduce(c.ctx, g, group.Sum, vals))
			}
			return err
		})...)
	})
}
