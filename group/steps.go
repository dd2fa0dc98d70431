package group

import (
	"context"
	"errors"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group/internal/schedule"
)

const (
	// keptBytes is the most working memory that a group keeps between collectives.
	keptBytes = 4 << 20
	// unpostedBytes is the length up to which a step sends before it receives. The
	// peer's reserve has room for that, so the send cannot wait for our receive.
	unpostedBytes = 4 << 10
)

// merger sets dst to a op b. dst is one of the two.
type merger interface{ merge(dst, a, b []byte) }

// plan is the steps of one call, kept because a loop usually repeats a few.
type plan struct {
	kind               callKind
	root, count, width int
	steps              []schedule.Step
}

// plans is a group's, and belongs to the call that runs.
type plans struct {
	kept  [8]plan
	width int // of the running call
}

// planFor returns this rank's steps in the running call.
func (g *Group) planFor(kind callKind, call schedule.Call, planner func([]schedule.Step, schedule.Call) []schedule.Step) []schedule.Step {
	ps := &g.calls.plans
	p := &ps.kept[(uint(kind)+uint(call.Root))%uint(len(ps.kept))]
	if ps.width = call.Width; p.kind != kind || p.root != call.Root || p.count != call.Count || p.width != call.Width {
		*p = plan{kind, call.Root, call.Count, call.Width, planner(p.steps[:0], call)}
	}
	return p.steps
}

func (g *Group) call(root, count, width int) schedule.Call {
	return schedule.Call{Rank: g.rank, Size: g.Size(), Root: root, Count: count, Width: width}
}

// grow returns n bytes of *buf, aligned for any element.
func grow(buf *[]byte, n int) []byte {
	if cap(*buf) < n {
		*buf = make([]byte, max(n, 64))
	}
	return (*buf)[:n]
}

// run takes the steps of the running call. They send from src and receive into dst,
// which are often the same.
func (g *Group) run(ctx context.Context, plan []schedule.Step, src, dst []byte, m merger) error {
	width := g.calls.plans.width
	for i := range plan {
		s := &plan[i]
		out, place := src[s.Send.Lo*width:s.Send.Hi*width], dst[s.Recv.Lo*width:s.Recv.Hi*width]
		if err := g.take(ctx, s, out, place, m); err != nil {
			err.untouched = err.untouched && i == 0
			return err
		}
	}
	return nil
}

// take takes one step, and merges what it has received into place.
func (g *Group) take(ctx context.Context, s *schedule.Step, out, place []byte, m merger) *stepError {
	if len(out) >= minLentBytes && len(out) <= maxLentBytes && s.From != schedule.Nobody {
		if lent, err := g.exchangeByLoan(ctx, s, out, place, m); lent {
			return err
		}
	}
	in := g.inbox(s, place)
	err := g.step(ctx, s, out, in)
	if err == nil {
		merge(m, s.Merge, place, in)
	}
	return err
}

// inbox is where a step receives: in its place, unless that is an operand.
func (g *Group) inbox(s *schedule.Step, place []byte) []byte {
	if s.Merge == schedule.Store {
		return place
	}
	return grow(&g.calls.temp, len(place))
}

func merge(m merger, how schedule.Merge, ours, theirs []byte) {
	switch {
	case len(ours) == 0:
	case how == schedule.TheirsFirst:
		m.merge(ours, theirs, ours)
	case how == schedule.OursFirst:
		m.merge(ours, ours, theirs)
	}
}

// step sends out and fills in, as far as s has a peer for each.
func (g *Group) step(ctx context.Context, s *schedule.Step, out, in []byte) *stepError {
	c := &g.calls
	var from *link
	var posted *spindle.Request
	if s.From != schedule.Nobody {
		var err error
		if from, err = g.link(s.From); err != nil {
			return &stepError{rank: s.From, err: err}
		}
		if int(c.awaited.Load()) != s.From {
			c.awaited.Store(int32(s.From))
		}
		if len(out) > unpostedBytes {
			posted = from.collective.PostRecv(spindle.AnyTag, in)
		}
	}
	if s.To != schedule.Nobody {
		if err := g.sendStep(ctx, s.To, out); err != nil {
			err.untouched = posted == nil || settle(posted)
			return err
		}
	}
	if from == nil {
		return nil
	}

	var st spindle.Status
	var err error
	if posted == nil {
		st, err = from.collective.Recv(ctx, spindle.AnyTag, in)
	} else if st, err = posted.Wait(ctx); err == nil {
		posted.Release()
	} else {
		settle(posted)
	}
	return g.checkReceived(s, from, st, len(in), err)
}

// checkReceived judges the outcome of a step's receive.
func (g *Group) checkReceived(s *schedule.Step, from *link, st spindle.Status, want int, err error) *stepError {
	switch {
	case err != nil && !errors.Is(err, spindle.ErrTruncated):
		return &stepError{rank: s.From, peer: from.peer, err: err, untouched: s.To == schedule.Nobody}
	case callTag(st.Tag) != g.calls.tag || st.Len != want:
		return &stepError{rank: s.From, err: ErrMismatch, theirs: callTag(st.Tag)}
	}
	return nil
}

func (g *Group) sendStep(ctx context.Context, rank int, out []byte) *stepError {
	to, err := g.link(rank)
	if err != nil {
		return &stepError{rank: rank, err: err}
	}
	if len(out) > unpostedBytes { // it may wait for a rank that is in another call
		defer g.calls.awaited.Store(g.calls.awaited.Swap(int32(rank)))
	}
	if err := to.collective.Send(ctx, spindle.Tag(g.calls.tag), out); err != nil {
		return &stepError{rank: rank, peer: to.peer, err: err}
	}
	return nil
}

// settle returns when r no longer uses its buffer, and reports whether it had no effect.
func settle(r *spindle.Request) bool {
	if r.Cancel() {
		return true
	}
	_, err := r.Wait(context.Background()) // a transfer that has begun ends by itself
	return errors.Is(err, context.Canceled)
}
