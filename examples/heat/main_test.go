package main

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// serial solves p on one grid, with no tiles, halos or messages.
func serial(p problem) string {
	plate := map[[2]int]float64{} // a cell beyond the rim reads as 0
	for r := range p.rows {
		for c := range p.cols {
			plate[[2]int{r, c}] = initial(r, c)
		}
	}
	steps, change := 0, math.Inf(1)
	for ; steps < p.steps && change >= p.tolerance; steps++ {
		next := map[[2]int]float64{}
		change = 0
		for at, was := range plate {
			beside := func(dr, dc int) float64 { return plate[[2]int{at[0] + dr, at[1] + dc}] }
			next[at] = (was + beside(-1, 0) + beside(1, 0) + beside(0, -1) + beside(0, 1)) / 5
			change = max(change, math.Abs(next[at]-was))
		}
		plate = next
	}
	var microdegrees, checksum uint64
	for at, degrees := range plate {
		microdegrees += uint64(degrees * 1e6)
		checksum += fingerprint(at[0]*p.cols+at[1], degrees)
	}
	return fmt.Sprintf("%dx%d cells after %d steps: last change %.6f, mean %.6f, checksum %016x\n",
		p.rows, p.cols, steps, change, float64(microdegrees)/1e6/float64(len(plate)), checksum)
}

func TestAnyNumberOfRanksPrintsWhatASerialSolverDoes(t *testing.T) {
	problems := []problem{
		{rows: 17, cols: 23, steps: 1000, tolerance: 0.5},
		{rows: 11, cols: 7, steps: 20},
		{rows: 1, cols: 2, steps: 3}, // fewer cells than ranks
	}
	var want string
	for _, p := range problems {
		want += serial(p)
	}
	require.NotContains(t, want, "1000 steps", "the first plate should settle")

	for _, ranks := range []int{1, 2, 3, 4, 7, 9} {
		outs := make([]strings.Builder, ranks)
		onRanks(t, ranks, func(ctx context.Context, g *group.Group) {
			for _, p := range problems {
				assert.NoError(t, solve(ctx, g, p, &outs[g.Rank()]))
			}
		})
		assert.Equal(t, want, outs[0].String(), "%d ranks", ranks)
		for rank := 1; rank < ranks; rank++ {
			assert.Empty(t, outs[rank].String())
		}
	}
}

func TestTheChecksumSeesALastBitAndAPlace(t *testing.T) {
	assert.NotEqual(t, fingerprint(1, 20), fingerprint(1, math.Nextafter(20, 21)))
	assert.NotEqual(t, fingerprint(1, 20)+fingerprint(2, 30), fingerprint(1, 30)+fingerprint(2, 20))
}

func TestAPlateWithoutCellsOrWithTooManyIsAnError(t *testing.T) {
	for _, rows := range []int{-1, 0, maxSide + 1} {
		_, err := newTile(problem{rows: rows, cols: 1}, 0, 1)
		assert.ErrorContains(t, err, "want 1 to")
	}
}

// onRanks calls f at every rank of a new group, each with a node of its own.
func onRanks(t *testing.T, ranks int, f func(context.Context, *group.Group)) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	nodes, addrs := make([]*spindle.Node, ranks), make([]string, ranks)
	for rank := range nodes {
		node, err := spindle.Open(spindle.Config{IgnoreEnv: true})
		require.NoError(t, err)
		defer func() { assert.NoError(t, node.Close()) }()
		listener, err := node.Listen("127.0.0.1:0")
		require.NoError(t, err)
		nodes[rank], addrs[rank] = node, listener.Addr()
	}
	var all sync.WaitGroup
	for rank, node := range nodes {
		all.Go(func() {
			if g, err := group.Form(ctx, node, "heat", rank, addrs); assert.NoError(t, err) {
				f(ctx, g)
				assert.NoError(t, g.Close())
			}
		})
	}
	all.Wait()
}
