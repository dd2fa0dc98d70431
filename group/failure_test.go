package group_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"
)

func (c *crew) shrink(from []*group.Group) []*group.Group {
	c.t.Helper()
	return c.derive(from, func(g *group.Group) (*group.Group, error) { return g.Shrink(c.ctx) })
}

// requireMembers checks by a collective that the groups work, and who is in them.
func (c *crew) requireMembers(groups []*group.Group, want ...int) {
	c.t.Helper()
	require.NoError(c.t, errors.Join(together(groups, func(g *group.Group) error {
		all := make([]int, g.Size())
		return same("members", all, want, group.AllGather(c.ctx, g, []int{g.WorldRank(g.Rank())}, all))
	})...))
}

func TestADeathFailsACollectiveEverywhereByNameAndTheRestGoOn(t *testing.T) {
	for _, count := range []int{1, 100_000} {
		for _, dead := range []int{0, 4} {
			c := newCrew(t, 7)
			c.kill(dead)
			var survivors []int
			for rank, err := range together(c.without(dead), func(g *group.Group) error { return group.AllReduce(c.ctx, g, group.Sum, make([]int, count)) }) {
				if rank != dead {
					requireLost(t, err, dead)
					survivors = append(survivors, rank)
				}
			}
			c.requireMembers(c.shrink(c.without(dead)), survivors...)
		}
	}
}

func TestACollectiveThatTheDeadHadFinishedSucceeds(t *testing.T) {
	for range 10 {
		c := newCrew(t, 5)
		c.all(func(g *group.Group) error {
			err := g.Barrier(c.ctx)
			if g.Rank() == 2 {
				c.kill(2)
			} else if next := g.Barrier(c.ctx); next == nil {
				return errors.New("a barrier has passed without rank 2")
			}
			return err
		})
	}
}

func TestADeathEndsReceivesFromItAndFromAnySourceOnRanksThatNeverMetIt(t *testing.T) {
	c := newCrew(t, 8)
	far := c.groups[0]
	require.NoError(t, c.groups[4].Send(c.ctx, 3, 7, []byte("last")))
	pending := far.PostRecv(group.AnySource, spindle.AnyTag, nil)
	c.kill(4)

	_, err := pending.Wait(c.ctx)
	requireLost(t, err, 4)
	_, err = far.Recv(c.ctx, 4, spindle.AnyTag, nil)
	requireLost(t, err, 4)
	_, err = far.Probe(c.ctx, group.AnySource, spindle.AnyTag)
	requireLost(t, err, 4)
	requireLost(t, far.Send(c.ctx, 4, 0, nil), 4)
	data, st, err := c.groups[3].RecvMessage(c.ctx, 4, spindle.AnyTag)
	require.NoError(t, err)
	require.Equal(t, "last", string(data))
	require.Equal(t, group.Status{Rank: 4, Tag: 7, N: 4, Len: 4}, st)

	require.Equal(t, []int{4}, far.AckLost())
	pending = far.PostRecv(group.AnySource, spindle.AnyTag, nil)
	require.NoError(t, c.groups[6].Send(c.ctx, 0, 1, nil))
	st, err = pending.Wait(c.ctx)
	require.NoError(t, err)
	require.Equal(t, 6, st.Rank)
}

func TestMembersThatLeaveAreNoLossUntilNobodyIsLeft(t *testing.T) {
	c := newCrew(t, 5)
	g := c.groups[0]
	require.NoError(t, c.groups[2].Send(c.ctx, 0, 1, nil))
	for _, node := range c.nodes[1:] {
		require.NoError(t, node.Close())
	}
	_, err := g.Recv(c.ctx, 2, spindle.AnyTag, nil)
	require.NoError(t, err, "it had sent and left before rank 0 knew of it")
	_, err = g.Recv(c.ctx, 1, spindle.AnyTag, nil)
	requireLost(t, err, 1)
	require.ErrorIs(t, err, io.EOF)
	_, err = g.Recv(c.ctx, group.AnySource, spindle.AnyTag, nil)
	require.ErrorContains(t, err, "no other member is left")
	require.Empty(t, g.Lost())
}

func TestShrinkFreesARankThatWaitsForALivingOne(t *testing.T) {
	c := newCrew(t, 4)
	c.kill(3)
	c.requireMembers(c.derive(c.without(3), func(g *group.Group) (*group.Group, error) {
		if _, err := g.Recv(c.ctx, g.Rank()+1, spindle.AnyTag, nil); !errors.Is(err, spindle.ErrPeerLost) {
			return nil, fmt.Errorf("rank %d: %w", g.Rank(), err)
		}
		return g.Shrink(c.ctx)
	}), 0, 1, 2)
}

func TestShrinkOutlivesTheRankThatDecides(t *testing.T) {
	for round := range 12 {
		c := newCrew(t, 5)
		c.kill(3)
		go func() {
			ctx, cancel := context.WithTimeout(c.ctx, time.Duration(round)*300*time.Microsecond) // sweeps the moment
			defer cancel()
			_, _ = c.groups[0].Shrink(ctx)
			c.kill(0)
		}()
		groups := c.shrink(c.without(0, 3))
		require.Equal(t, []int{groups[1].Size(), groups[1].Size()}, []int{groups[2].Size(), groups[4].Size()})
		if groups[1].Size() == 4 {
			groups = c.shrink(groups)
		}
		c.requireMembers(groups, 1, 2, 4)
	}
}

func TestRanksThatDisagreeAreToldOnWhat(t *testing.T) {
	type call func(context.Context, *group.Group) error
	bcast := func(root, n int) call {
		return func(ctx context.Context, g *group.Group) error { return g.Bcast(ctx, root, make([]byte, n)) }
	}
	allReduce := func(op group.Op, n int) call {
		return func(ctx context.Context, g *group.Group) error { return group.AllReduce(ctx, g, op, make([]int32, n)) }
	}
	for name, tc := range map[string]struct {
		most, odd call
		says      string
	}{
		"a root":                 {bcast(0, 8), bcast(1, 8), "Bcast(root 1, 8 bytes)"},
		"a root, and all wait":   {bcast(3, 8), bcast(2, 8), "Bcast(root 2, 8 bytes)"},
		"a length":               {bcast(0, 8), bcast(0, 9), "Bcast(root 0, 9 bytes)"},
		"a length and algorithm": {allReduce(group.Sum, 1), allReduce(group.Sum, 1<<20), "AllReduce(Sum of int32, 4194304 bytes)"},
		"an operation":           {allReduce(group.Sum, 1), allReduce(group.Max, 1), "Max of int32"},
		"a collective":           {allReduce(group.Sum, 0), func(ctx context.Context, g *group.Group) error { return g.Barrier(ctx) }, "Barrier"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCrew(t, 4)
			errs := together(c.groups, func(g *group.Group) error {
				call := tc.most
				if g.Rank() == 3 {
					call = tc.odd
				}
				if err := call(c.ctx, g); err != nil {
					return err
				}
				return g.Barrier(c.ctx) // a root may have finished before anybody could see it
			})
			for _, err := range errs {
				require.ErrorIs(t, err, group.ErrMismatch)
			}
			require.ErrorContains(t, errors.Join(errs...), tc.says)
			c.requireMembers(c.shrink(c.groups), 0, 1, 2, 3)
		})
	}
}

func TestAContextThatEndsACollectiveHasNoEffectOrTellsEverybody(t *testing.T) {
	c := newCrew(t, 3)
	brief := func() context.Context {
		ctx, cancel := context.WithTimeout(c.ctx, 20*time.Millisecond)
		t.Cleanup(cancel)
		return ctx
	}
	require.ErrorIs(t, c.groups[1].Bcast(brief(), 0, nil), context.DeadlineExceeded)
	c.all(func(g *group.Group) error { return g.Bcast(c.ctx, 0, nil) })

	ctx, cancel := context.WithCancel(c.ctx)
	c.all(func(g *group.Group) error { return g.Barrier(c.ctx) }) // makes the connections
	done := make(chan error)
	go func() { done <- c.groups[1].Barrier(ctx) }()
	conn, err := c.nodes[1].DeclareContact(c.contacts[0])
	require.NoError(t, err)
	peer, err := c.nodes[0].DeclareContact(c.contacts[1])
	require.NoError(t, err)
	require.Eventually(t, func() bool { return conn.Flush(c.ctx) == nil && peer.Stats().UnmatchedMessages == 1 }, time.Minute, time.Millisecond)
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	// Rank 1 has entered the first, so the others may pass it before they hear.
	for _, err := range together(c.groups, func(g *group.Group) error { return errors.Join(g.Barrier(c.ctx), g.Barrier(c.ctx)) }) {
		require.ErrorIs(t, err, group.ErrAbandoned)
		require.ErrorContains(t, err, "by rank 1")
	}
}

func TestACollectiveWithARankThatHasClosedTheGroupFails(t *testing.T) {
	c := newCrew(t, 2)
	c.derive(c.groups, func(g *group.Group) (*group.Group, error) { return g.Dup(c.ctx) }) // keeps the mesh
	require.NoError(t, c.groups[1].Close())
	require.ErrorContains(t, c.groups[0].Barrier(c.ctx), "rank 1 has closed the group")
}

func TestAPanicInAnOperationFreesTheOtherRanks(t *testing.T) {
	c := newCrew(t, 4)
	errs := together(c.groups, func(g *group.Group) (err error) {
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("recovered %v", r)
			}
		}()
		divisor := g.Rank()
		return errors.Join(group.AllReduceFunc(c.ctx, g, func(a, b int) int { return (a + b) / divisor }, []int{1}), g.Barrier(c.ctx))
	})
	require.ErrorContains(t, errs[0], "recovered")
	for _, err := range errs[1:] {
		require.ErrorIs(t, err, group.ErrAbandoned)
	}
}

func TestASuccessorGetsNothingOfItsPredecessorsAndTheLossIsToldOnce(t *testing.T) {
	c := newCrew(t, 1)
	old, oldContact := c.open("old", nil)
	roster := group.Roster{ID: rand.Text(), Members: []spindle.Contact{c.contacts[0], oldContact}}
	g, err := group.New(c.ctx, c.nodes[0], roster)
	require.NoError(t, err)
	before, err := group.New(c.ctx, old, roster)
	require.NoError(t, err)
	require.NoError(t, g.Send(c.ctx, 1, 1, nil))
	require.NoError(t, before.Send(c.ctx, 0, 1, nil))

	node, contact := c.open("new", nil)
	require.NoError(t, g.Replace(1, contact))
	roster.Members[1] = contact
	after, err := group.New(c.ctx, node, roster)
	require.NoError(t, err)
	requireLost(t, g.Send(c.ctx, 1, 2, nil), 1)
	require.NoError(t, g.Send(c.ctx, 1, 3, nil))
	require.NoError(t, after.Send(c.ctx, 0, 3, nil))
	_, err = g.Probe(c.ctx, 1, spindle.AnyTag)
	require.NoError(t, err)
	_, err = g.Recv(c.ctx, group.AnySource, spindle.AnyTag, nil)
	requireLost(t, err, 1)
	require.Equal(t, []int{1}, g.AckLost(), "though it has been replaced")
	require.Empty(t, g.AckLost())
	for _, g := range []*group.Group{g, after} {
		st, err := g.Recv(c.ctx, group.AnySource, spindle.AnyTag, nil)
		require.NoError(t, err)
		require.Equal(t, group.Status{Rank: 1 - g.Rank(), Tag: 3}, st)
	}
	requireLost(t, g.Barrier(c.ctx), 1)
}

func TestACollectiveWithARankThatHasClosedItsLastGroupFails(t *testing.T) {
	c := newCrew(t, 6)
	require.NoError(t, c.groups[1].Close())
	for rank, err := range together(c.without(1), func(g *group.Group) error { return g.Barrier(c.ctx) }) {
		if rank != 1 {
			require.ErrorContains(t, err, "rank 1 has closed the group")
		}
	}
}

func TestShrinkLeavesOutARankThatClosesInstead(t *testing.T) {
	for _, closer := range []int{0, 3} {
		for _, when := range []string{"before", "when revoked", "when revoked, with another group open"} {
			c := newCrew(t, 6)
			if when == "when revoked, with another group open" {
				c.derive(c.groups, func(g *group.Group) (*group.Group, error) { return g.Dup(c.ctx) })
			}
			if when == "before" {
				require.NoError(t, c.groups[closer].Close())
			}
			shrunk := c.derive(c.groups, func(g *group.Group) (*group.Group, error) {
				if g.Rank() != closer {
					return g.Shrink(c.ctx)
				}
				_, _ = g.Recv(c.ctx, 1, spindle.AnyTag, nil) // ends with the group
				return nil, g.Close()
			})
			c.requireMembers(shrunk, slices.Delete([]int{0, 1, 2, 3, 4, 5}, closer, closer+1)...)
		}
	}
}

func TestTheLossOfARankIsNotHeldAgainstItsSuccessor(t *testing.T) {
	c := newCrew(t, 1)
	roster := group.Roster{ID: rand.Text(), Members: c.contacts}
	var nodes []*spindle.Node
	var contacts []spindle.Contact
	for range 4 {
		node, contact := c.open("twin", nil)
		nodes, contacts = append(nodes, node), append(contacts, contact)
	}
	roster.Members = append(roster.Members, contacts[:2]...)
	g, err := group.New(c.ctx, c.nodes[0], roster)
	require.NoError(t, err)
	require.NoError(t, g.Replace(1, contacts[2]))
	require.NoError(t, g.Replace(2, contacts[3]))

	copy(roster.Members[1:], contacts[2:])
	second, err := group.New(c.ctx, nodes[3], roster)
	require.NoError(t, err)
	require.ErrorIs(t, second.Bcast(c.ctx, 0, nil), spindle.ErrPeerLost)
	require.Empty(t, second.Lost())
}
