package group_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

func TestAHookOnAGroupGivesRanksAndPassesOnOnlyWhenAsked(t *testing.T) {
	c := newCrew(t, 3)
	g := c.groups[0]
	var ranks []int
	h, err := g.Hook(spindle.ReqComplete, func(ev spindle.HookEvent) { ranks = append(ranks, ev.Rank) })
	require.NoError(t, err)
	require.Same(t, g, h.Group())
	require.NoError(t, h.Activate())
	dup := func(g *group.Group) (*group.Group, error) { return g.Dup(c.ctx) }
	before := c.derive(c.groups, dup)
	require.NoError(t, h.Propagate(true))
	reversed := c.derive(c.groups, func(g *group.Group) (*group.Group, error) { return g.Split(c.ctx, 0, -g.Rank()) })
	grandchild := c.derive(reversed, dup)

	require.NoError(t, errors.Join(before[0].Send(c.ctx, 1, 0, nil), g.Send(c.ctx, 2, 0, nil), reversed[0].Send(c.ctx, 0, 0, nil), grandchild[0].Send(c.ctx, 1, 0, nil)))
	require.NoError(t, g.Node().FlushHooks(c.ctx))
	require.Equal(t, []int{2, 0, 1}, ranks)

	require.NoError(t, g.Close())
	_, err = g.Hook(spindle.ReqComplete, func(spindle.HookEvent) {})
	require.ErrorIs(t, err, spindle.ErrClosed)
	require.NoError(t, h.Release())
	require.ErrorIs(t, h.Propagate(false), spindle.ErrHookReleased)
}
