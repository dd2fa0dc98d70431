package group_test

import (
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
	"github.com/spindle-go/spindle/internal/testkit"
)

func TestSteadyCallsAllocateNothing(t *testing.T) {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("under the race detector, sync.Pool drops items at random")
	}
	const size, rounds = 3, 1000
	c := newCrew(t, size)
	var bufs [size][8]byte
	var vals [size][4]float64
	passOn := func(g *group.Group, from int) error {
		buf := bufs[g.Rank()][:]
		sent := g.Send(c.ctx, (g.Rank()+1)%size, 1, buf)
		_, err := g.Recv(c.ctx, from, spindle.AnyTag, buf)
		return errors.Join(sent, err)
	}
	for name, call := range map[string]func(g *group.Group, round int) error{
		"Barrier": func(g *group.Group, _ int) error { return g.Barrier(c.ctx) },
		// A root that stayed would run ahead, and the queues would grow.
		"Bcast":         func(g *group.Group, round int) error { return g.Bcast(c.ctx, round%size, bufs[g.Rank()][:]) },
		"AllReduce":     func(g *group.Group, _ int) error { return group.AllReduce(c.ctx, g, group.Sum, vals[g.Rank()][:]) },
		"Send and Recv": func(g *group.Group, _ int) error { return passOn(g, (g.Rank()+size-1)%size) },
		"AnySource":     func(g *group.Group, _ int) error { return passOn(g, group.AnySource) },
	} {
		run := func(g *group.Group) (err error) {
			for round := 0; round < rounds && err == nil; round++ {
				err = call(g, round)
			}
			return err
		}
		c.all(run)
		testkit.StockWaiters()
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		c.all(run)
		runtime.ReadMemStats(&after)
		// The count is the whole process's, whose timers and goroutines make a few.
		require.Less(t, int(after.Mallocs-before.Mallocs), rounds/4, name)
	}
}
