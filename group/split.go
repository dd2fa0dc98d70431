package group

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
)

// Dup returns a group of the same members with spaces of its own, such as a library
// needs. It is a collective, in which no rank waits for another.
func (g *Group) Dup(ctx context.Context) (*Group, error) {
	if err := g.begin(ctx, signature{kind: callDup}); err != nil {
		return nil, err
	}
	dup := g.derive("", "/dup", g.places)
	return dup, g.finish(ctx, nil)
}

// Split is the collective that parts the members by colour, a number from 0 on. Each
// gets the group of those with its colour, ordered by key and then by rank. A member
// whose colour is Undefined gets nil.
func (g *Group) Split(ctx context.Context, color, key int) (*Group, error) {
	const entryBytes = 16
	if color < 0 && color != Undefined {
		return nil, g.failed(callSplit.String(), invalid("the colour is %d; want Undefined, or 0 or more", color))
	}
	if err := g.begin(ctx, signature{kind: callSplit}); err != nil {
		return nil, err
	}
	order := binary.LittleEndian
	all := make([]byte, entryBytes*g.Size())
	err := g.allGather(ctx, order.AppendUint64(order.AppendUint64(nil, uint64(color)), uint64(key)), all)
	if err != nil || color == Undefined {
		return nil, g.finish(ctx, err)
	}
	field := func(rank, offset int) int { return int(order.Uint64(all[rank*entryBytes+offset:])) }
	var members []int
	for rank := range g.Size() {
		if field(rank, 0) == color {
			members = append(members, rank)
		}
	}
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(field(a, 8), field(b, 8)) })
	for i, rank := range members {
		members[i] = g.WorldRank(rank)
	}
	suffix := fmt.Sprintf("/%d", color)
	part := g.derive(suffix, suffix, members)
	return part, g.finish(ctx, nil)
}

// derive makes a group in the running call, whose number sets it apart on every rank.
func (g *Group) derive(idSuffix, nameSuffix string, places []int) *Group {
	seq, _ := g.calls.current()
	return g.bequeath(g.mesh.newGroup(digest(fmt.Sprint(g.id, "/", seq, idSuffix)), g.derivedName(nameSuffix), places))
}

// derivedName stays short however long the line of descent.
func (g *Group) derivedName(suffix string) string {
	const maxName = 100
	if name := g.Name(); len(name) > maxName {
		return name
	}
	return g.Name() + suffix
}
