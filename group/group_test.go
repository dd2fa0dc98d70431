package group_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/datatype"
	"github.com/spindle-go/spindle/group"
)

func TestAReceiveFromAnySourceNamesTheRankInItsOwnGroup(t *testing.T) {
	c := newCrew(t, 5)
	reversed := c.derive(c.groups, func(g *group.Group) (*group.Group, error) { return g.Split(c.ctx, g.Rank()%2, -g.Rank()) })
	even := reversed[4]
	require.Equal(t, []int{0, 3, 4, 2, 0, group.Undefined}, []int{even.Rank(), even.Size(), even.WorldRank(0), even.WorldRank(1), even.WorldRank(2), even.WorldRank(3)})
	require.Equal(t, []int{2, group.Undefined}, []int{even.FromWorldRank(0), even.FromWorldRank(1)})
	require.Equal(t, "crew/0", even.Name())
	for _, world := range []int{0, 2, 4} { // the last sends to itself
		require.NoError(t, c.groups[world].Send(c.ctx, 4, 99, nil))
		require.NoError(t, reversed[world].Send(c.ctx, 0, spindle.Tag(world), []byte("abc")))
		want := group.Status{Rank: reversed[world].Rank(), Tag: spindle.Tag(world), Len: 3}
		st, err := even.Probe(c.ctx, group.AnySource, spindle.AnyTag)
		require.NoError(t, err)
		require.Equal(t, want, st)
		st, err = even.Recv(c.ctx, group.AnySource, spindle.AnyTag, make([]byte, 2))
		require.ErrorIs(t, err, spindle.ErrTruncated)
		want.N = 2
		require.Equal(t, want, st)
	}
	_, err := even.TryProbe(group.AnySource, spindle.AnyTag)
	require.ErrorIs(t, err, spindle.ErrWouldBlock)
}

func TestAWildcardNeverTakesACollectivesMessage(t *testing.T) {
	c := newCrew(t, 3)
	c.all(func(g *group.Group) error {
		r := g.PostRecv(group.AnySource, spindle.AnyTag, nil)
		if err := g.Barrier(c.ctx); err != nil || !r.Cancel() {
			return errors.Join(err, errors.New("the wildcard was matched"))
		}
		return nil
	})
}

func TestARingOfExchangesAboveTheBudgetDoesNotDeadlock(t *testing.T) {
	c := newCrew(t, 3)
	c.all(func(g *group.Group) error {
		out, in := make([]byte, 17<<20), make([]byte, 17<<20)
		out[len(out)-1] = byte(g.Rank())
		st, err := g.SendRecv(c.ctx, (g.Rank()+1)%3, 1, out, (g.Rank()+2)%3, spindle.AnyTag, in)
		return same("SendRecv", []int{int(in[len(in)-1])}, []int{st.Rank}, err)
	})
}

func TestARingOfTypedExchangesPassesValuesOn(t *testing.T) {
	c := newCrew(t, 3)
	c.all(func(g *group.Group) error {
		left, in := (g.Rank()+2)%3, make([]int, 2)
		_, err := group.SendRecvSlice(c.ctx, g, (g.Rank()+1)%3, 1, []int{g.Rank(), -1}, left, spindle.AnyTag, in)
		return same("SendRecvSlice", in, []int{left, -1}, err)
	})
	_, err := group.SendRecvSlice(c.ctx, c.groups[0], 1, 0, []*int{nil}, 1, spindle.AnyTag, nil)
	require.ErrorIs(t, err, datatype.ErrPointers)
}

func TestGroupsCanBeMadeAndClosedWithoutEnd(t *testing.T) {
	c := newCrew(t, 2)
	c.all(func(g *group.Group) error {
		for i := range 1500 { // two spaces each, where a connection has 1,024
			dup, err := g.Dup(c.ctx)
			if err != nil {
				return err
			}
			vals := []int{i * (1 - g.Rank())}
			unread := dup.Send(c.ctx, 1-g.Rank(), 0, nil)
			if err := errors.Join(unread, same("Bcast", vals, []int{i}, group.BcastSlice(c.ctx, dup, 0, vals)), dup.Close()); err != nil {
				return fmt.Errorf("group %d: %w", i, err)
			}
		}
		return nil
	})
}

func TestCloseEndsPendingAndLaterCallsAndSparesDerivedGroups(t *testing.T) {
	c := newCrew(t, 2)
	dups := c.derive(c.groups, func(g *group.Group) (*group.Group, error) { return g.Dup(c.ctx) })
	g := c.groups[0]
	pending := []*group.Request{g.PostRecv(1, spindle.AnyTag, nil), g.PostRecv(group.AnySource, spindle.AnyTag, nil)}
	require.NoError(t, errors.Join(g.Close(), g.Close()))
	for _, r := range pending {
		require.ErrorIs(t, group.WaitAll(c.ctx, r), spindle.ErrClosed)
	}
	_, shrinkErr := g.Shrink(c.ctx)
	for _, err := range []error{g.Send(c.ctx, 1, 0, nil), g.Barrier(c.ctx), shrinkErr} {
		require.ErrorIs(t, err, spindle.ErrClosed)
	}
	c.requireMembers(dups, 0, 1)
}

func TestAnEndedContextConsumesNoMessage(t *testing.T) {
	c := newCrew(t, 2)
	require.NoError(t, c.groups[1].Send(c.ctx, 0, 5, nil))
	ended, cancel := context.WithCancel(c.ctx)
	cancel()
	for _, from := range []int{1, group.AnySource} {
		_, err := c.groups[0].Recv(ended, from, spindle.AnyTag, nil)
		require.Equal(t, context.Canceled, err)
	}
	st, err := c.groups[0].Recv(c.ctx, 1, spindle.AnyTag, nil)
	require.NoError(t, err)
	require.EqualValues(t, 5, st.Tag)
}

func TestLayoutsAndSlicesTravelWithoutAHandWrittenCopy(t *testing.T) {
	c := newCrew(t, 2)
	a, b := c.groups[0], c.groups[1]
	column := datatype.Must(datatype.Vector(3, 1, 2, datatype.Int32))
	matrix, row, target := []int32{1, 2, 3, 4, 5, 6}, make([]int32, 3), make([]int32, 6)

	require.NoError(t, group.SendLayout(c.ctx, a, 1, 0, matrix[1:], column))
	_, err := group.RecvLayout(c.ctx, b, 0, spindle.AnyTag, row, column)
	require.ErrorIs(t, err, datatype.ErrOutOfRange)
	_, err = group.RecvSlice(c.ctx, b, 0, spindle.AnyTag, row)
	require.NoError(t, err)
	require.Equal(t, []int32{2, 4, 6}, row)

	require.NoError(t, group.WaitAll(c.ctx, group.PostRecvLayout(a, group.AnySource, spindle.AnyTag, target, column), group.PostSendSlice(b, 0, 0, row)))
	require.Equal(t, []int32{2, 0, 4, 0, 6, 0}, target)

	flags := make([]bool, 1)
	require.NoError(t, group.WaitAll(c.ctx, a.PostSend(1, 0, []byte{7}), group.PostRecvSlice(b, 0, spindle.AnyTag, flags)))
	require.Equal(t, []bool{true}, flags)
	require.ErrorIs(t, group.WaitAll(c.ctx, a.PostSend(1, 0, []byte{1, 2, 3, 4, 5}), group.PostRecvSlice(b, 0, spindle.AnyTag, row)), group.ErrMismatch)
	require.ErrorIs(t, group.SendSlice(c.ctx, a, 1, 0, []*int{nil}), datatype.ErrPointers)
}

func TestOnlyNeighboursAreConnectedUntilMoreIsNeeded(t *testing.T) {
	c := newCrew(t, 8)
	for rank, want := range map[int]bool{1: true, 7: true, 2: false, 4: false} {
		conn, err := c.nodes[0].DeclareContact(c.contacts[rank])
		require.NoError(t, err)
		require.Equal(t, want, conn.Plugin() != "", "rank %d", rank)
	}
}

func TestABadRosterIsRefused(t *testing.T) {
	c := newCrew(t, 1)
	me := c.contacts[0]
	used := group.Roster{ID: "once", Members: []spindle.Contact{me}}
	g, err := group.New(c.ctx, c.nodes[0], used)
	require.NoError(t, err)
	require.NoError(t, g.Close())
	for _, r := range []group.Roster{{}, {ID: "a"}, {ID: "b", Members: []spindle.Contact{me, me}}, {ID: "c", Members: []spindle.Contact{me, {}}}, used} {
		_, err := group.New(c.ctx, c.nodes[0], r)
		require.ErrorIs(t, err, group.ErrInvalid)
	}
}
