package group

import (
	"context"

	"github.com/spindle-go/spindle/datatype"
	"github.com/spindle-go/spindle/group/internal/schedule"
)

// Barrier returns when every member has called it.
//
// Like every collective, it has had no effect if ctx ends before it has sent or received
// anything. After that, the end of ctx fails the group's collectives on all members,
// with [ErrAbandoned], and the buffers hold anything.
func (g *Group) Barrier(ctx context.Context) error {
	if err := g.begin(ctx, signature{kind: callBarrier}); err != nil {
		return err
	}
	return g.finish(ctx, g.run(ctx, g.planFor(callBarrier, g.call(0, 0, 1), schedule.Barrier), nil, nil, nil))
}

// Bcast copies the root's buf to that of every other member. All are equally long.
// The root may return before the others have called it.
func (g *Group) Bcast(ctx context.Context, root int, buf []byte) error {
	if err := g.begin(ctx, signature{kind: callBcast, root: root, bytes: len(buf)}); err != nil {
		return err
	}
	return g.finish(ctx, g.run(ctx, g.planFor(callBcast, g.call(root, len(buf), 1), schedule.Bcast), buf, buf, nil))
}

// BcastSlice is [Group.Bcast] for elements of any type without pointers.
func BcastSlice[T any](ctx context.Context, g *Group, root int, vals []T) error {
	buf, err := datatype.Bytes(vals)
	if err != nil {
		return g.failed(callBcast.String(), misuse(err))
	}
	if g.rank != root {
		defer datatype.NormalizeBools(vals)
	}
	return g.Bcast(ctx, root, buf)
}

// blocks returns the memory of one rank's block and, if they count here, of all.
func blocks[T any](g *Group, kind callKind, mine, all []T, counts bool) (one, every []byte, err error) {
	if counts && len(all) != len(mine)*g.Size() {
		return nil, nil, g.failed(kind.String(), invalid("%d ranks with %d elements each need %d, and the slice for all has %d",
			g.Size(), len(mine), len(mine)*g.Size(), len(all)))
	}
	if one, err = datatype.Bytes(mine); err == nil && counts {
		every, err = datatype.Bytes(all)
	}
	if err != nil {
		return nil, nil, g.failed(kind.String(), misuse(err))
	}
	return one, every, nil
}

// rotate copies src to dst so that what began it is at byte at.
func rotate(dst, src []byte, at int) { copy(dst, src[copy(dst[at:], src):]) }

// Gather collects each member's mine in the root's all, in rank order. Every mine is
// equally long, and all is Size times that; on other ranks it is ignored. T has no pointers.
func Gather[T any](ctx context.Context, g *Group, root int, mine, all []T) error {
	one, every, err := blocks(g, callGather, mine, all, g.rank == root)
	if err != nil {
		return err
	}
	if g.rank == root {
		defer datatype.NormalizeBools(all)
	}
	return g.gather(ctx, root, one, every)
}

func (g *Group) gather(ctx context.Context, root int, mine, all []byte) error {
	if err := g.begin(ctx, signature{kind: callGather, root: root, bytes: len(mine)}); err != nil {
		return err
	}
	call, work := g.call(root, len(mine), 1), mine
	switch {
	case call.Relayed():
		work = grow(&g.calls.work, call.Subtree()*len(mine))
		copy(work, mine)
	case g.rank == root:
		work = all
		copy(all[root*len(mine):], mine)
	}
	err := g.run(ctx, g.planFor(callGather, call, schedule.Gather), work, work, nil)
	if err == nil && call.Relayed() && g.rank == root {
		rotate(all, work, root*len(mine))
	}
	return g.finish(ctx, err)
}

// Scatter is the reverse of [Gather]: each member's mine gets its part of the root's all.
func Scatter[T any](ctx context.Context, g *Group, root int, all, mine []T) error {
	one, every, err := blocks(g, callScatter, mine, all, g.rank == root)
	if err != nil {
		return err
	}
	defer datatype.NormalizeBools(mine)
	return g.scatter(ctx, root, every, one)
}

func (g *Group) scatter(ctx context.Context, root int, all, mine []byte) error {
	if err := g.begin(ctx, signature{kind: callScatter, root: root, bytes: len(mine)}); err != nil {
		return err
	}
	call, work, own := g.call(root, len(mine), 1), mine, mine
	switch {
	case call.Relayed():
		work = grow(&g.calls.work, call.Subtree()*len(mine))
		if own = work; g.rank == root {
			rotate(work, all, len(all)-root*len(mine))
		}
	case g.rank == root:
		work, own = all, all[root*len(mine):]
	}
	err := g.run(ctx, g.planFor(callScatter, call, schedule.Scatter), work, work, nil)
	if err == nil {
		copy(mine, own)
	}
	return g.finish(ctx, err)
}

// AllGather is [Gather] with every member as a root. mine may be this rank's own part
// of all.
func AllGather[T any](ctx context.Context, g *Group, mine, all []T) error {
	one, every, err := blocks(g, callAllGather, mine, all, true)
	if err != nil {
		return err
	}
	if err := g.begin(ctx, signature{kind: callAllGather, bytes: len(one)}); err != nil {
		return err
	}
	defer datatype.NormalizeBools(all)
	return g.finish(ctx, g.allGather(ctx, one, every))
}

func (g *Group) allGather(ctx context.Context, mine, all []byte) error {
	call := g.call(0, len(mine), 1)
	plan := g.planFor(callAllGather, call, schedule.AllGather)
	if !call.Relayed() {
		copy(all[g.rank*len(mine):], mine)
		return g.run(ctx, plan, all, all, nil)
	}
	work := grow(&g.calls.work, len(all))
	copy(work, mine)
	if err := g.run(ctx, plan, work, work, nil); err != nil {
		return err
	}
	rotate(all, work, g.rank*len(mine))
	return nil
}

// AllToAll cuts out into Size equal blocks, and sends block i to rank i. Block i of in
// gets the one from rank i. The two are equally long, and are the same slice or do not
// overlap. T has no pointers.
func AllToAll[T any](ctx context.Context, g *Group, out, in []T) error {
	if len(out) != len(in) || len(out)%g.Size() != 0 {
		return g.failed(callAllToAll.String(), invalid("the slices have %d and %d elements; want the same multiple of %d", len(out), len(in), g.Size()))
	}
	src, err := datatype.Bytes(out)
	if err != nil {
		return g.failed(callAllToAll.String(), misuse(err))
	}
	dst, _ := datatype.Bytes(in) // the type has just passed
	defer datatype.NormalizeBools(in)
	return g.allToAll(ctx, src, dst)
}

func (g *Group) allToAll(ctx context.Context, out, in []byte) error {
	block := len(out) / g.Size()
	if err := g.begin(ctx, signature{kind: callAllToAll, bytes: len(out)}); err != nil {
		return err
	}
	call := g.call(0, block, 1)
	plan := g.planFor(callAllToAll, call, schedule.AllToAll)
	if call.Routed() {
		return g.finish(ctx, g.route(ctx, plan, out, in))
	}
	if len(out) != 0 && &out[0] == &in[0] {
		out = grow(&g.calls.work, len(in))
		copy(out, in)
	}
	copy(in[g.rank*block:][:block], out[g.rank*block:])
	return g.finish(ctx, g.run(ctx, plan, out, in, nil))
}

// route passes small blocks on in bundles.
func (g *Group) route(ctx context.Context, plan []schedule.Step, out, in []byte) error {
	size, block := g.Size(), len(out)/g.Size()
	work := grow(&g.calls.work, 3*len(out))
	work, packed, came := work[:len(out)], work[len(out):2*len(out)], work[2*len(out):]
	rotate(work, out, len(out)-g.rank*block)
	for n := range plan {
		s := &plan[n]
		bundle := packed[:0]
		for i := s.Bit; i < size; i = (i + 1) | s.Bit {
			bundle = append(bundle, work[i*block:][:block]...)
		}
		if err := g.step(ctx, s, bundle, came[:len(bundle)]); err != nil {
			err.untouched = err.untouched && n == 0
			return err
		}
		for i, rest := s.Bit, came; i < size; i, rest = (i+1)|s.Bit, rest[block:] {
			copy(work[i*block:], rest[:block])
		}
	}
	for i := range size {
		copy(in[(g.rank-i+size)%size*block:], work[i*block:][:block])
	}
	return nil
}
