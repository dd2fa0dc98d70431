package group

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
)

// recentCalls is how far back a rank can compare its calls with another's.
const recentCalls = 64

// calls numbers a group's collectives, and lets one run at a time.
type calls struct {
	// state is twice the number of finished calls, plus 1 while one runs.
	state   atomic.Uint64
	queued  atomic.Int32
	freed   chan struct{}
	recent  [recentCalls]atomic.Uint64 // their tags, by number
	awaited atomic.Int32               // the rank that the running call waits for

	longBytes atomic.Int64 // the size of the running call, if its tag has no room for it

	// These belong to the call that runs.
	observed   bool
	tag        callTag
	plans      plans
	work, temp []byte

	// These belong to checkStall.
	seen  uint64
	ticks uint
}

// current returns the number of the call that runs, or else of the next.
func (c *calls) current() (seq uint64, running bool) {
	state := c.state.Load()
	return state / 2, state%2 != 0
}

func (c *calls) tryEnter() (seq uint64, ok bool) {
	state := c.state.Load()
	return state / 2, state%2 == 0 && c.state.CompareAndSwap(state, state+1)
}

func (c *calls) enter(ctx context.Context) (uint64, error) {
	if seq, ok := c.tryEnter(); ok {
		return seq, nil
	}
	c.queued.Add(1)
	defer c.queued.Add(-1)
	for {
		if seq, ok := c.tryEnter(); ok {
			return seq, nil
		}
		select {
		case <-c.freed:
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

// leave ends the running call, and makes next the number of the next.
func (c *calls) leave(next uint64) {
	c.state.Store(2 * next)
	if c.queued.Load() != 0 {
		select {
		case c.freed <- struct{}{}:
		default:
		}
	}
}

// begin waits for a collective's turn. Unless it fails, finish must follow.
func (g *Group) begin(ctx context.Context, s signature) error {
	switch err := ctx.Err(); {
	case err != nil:
		return err
	case g.rank == Undefined:
		return g.failed(s.kind.String(), invalid("this process is no member"))
	case !g.has(s.root):
		return g.failed(s.kind.String(), invalid("the root is %d, and the ranks are 0 to %d", s.root, g.Size()-1))
	}
	c := &g.calls
	seq, err := c.enter(ctx)
	if err != nil {
		return err
	}
	if f := g.broken.Load(); f != nil && f.Seq <= seq || g.ended.Load() != nil {
		c.leave(seq)
		return g.failed(s.kind.String(), g.whyBroken())
	}
	c.tag = s.tag(seq)
	if g.collective.Observed() || s.bytes >= foldedLength {
		g.observe(s)
	}
	c.recent[seq%recentCalls].Store(uint64(c.tag))
	return nil
}

// finish ends a collective with the outcome of its steps.
func (g *Group) finish(ctx context.Context, err error) error {
	c := &g.calls
	seq, _ := c.current()
	if c.observed {
		c.observed = false
		g.collective.EndCollective(err)
	}
	if cap(c.work) > keptBytes {
		c.work = nil
	}
	if err != nil {
		return g.abandon(ctx, seq, err)
	}
	c.leave(seq + 1)
	return nil
}

// stepError is the failure of a step.
type stepError struct {
	rank      int
	peer      *peer
	err       error
	theirs    callTag // if err is ErrMismatch
	untouched bool    // the call has neither sent nor received
}

func (e *stepError) Error() string { return e.err.Error() }

// abandon tells the others of a failed collective, since they may be waiting for us.
func (g *Group) abandon(ctx context.Context, seq uint64, err error) error {
	m, c := g.mesh, &g.calls
	defer c.leave(seq)
	step, ok := errors.AsType[*stepError](err)
	if !ok {
		step = &stepError{err: err}
	}
	err = step.err
	timedOut := ctx.Err() != nil && errors.Is(err, ctx.Err())
	if timedOut && step.untouched {
		c.recent[seq%recentCalls].Store(0) // another call may take its number
		return err
	}
	gone := step.peer != nil && m.learn(step.peer)
	f := &fault{Kind: faultAbandoned, Seq: seq, Rank: g.rank}

	m.mu.Lock()
	switch first := g.firstLoss(); {
	case errors.Is(err, ErrMismatch):
		f.Kind, f.Tag, f.Other, f.OtherTag = faultMismatch, c.tag, step.rank, step.theirs
	case gone && first != nil:
		f.Kind, f.Rank, f.Peer = faultLost, g.FromWorldRank(first.place), first.contact.ID
	case gone && left(step.peer.fate.Load().err):
		f.Kind, f.Rank = faultLeft, step.rank
	case gone:
		f.Kind, f.Rank, f.Peer = faultLost, step.rank, step.peer.contact.ID
	}
	if !g.closed {
		g.breakFor(f)
	}
	own := g.broken.Load() == f && f.Kind == faultAbandoned && g.ended.Load() == nil
	m.mu.Unlock()
	m.post()

	if !own && !timedOut {
		err = g.whyBroken()
	}
	return g.failed(c.tag.signature().kind.String(), err)
}

func (g *Group) whyBroken() error {
	g.mesh.mu.Lock()
	defer g.mesh.mu.Unlock()
	if why := g.ended.Load(); why != nil {
		return *why
	}
	return g.explain(g.broken.Load())
}

// checkStall is called at each tick, with mesh.mu held. Ranks that disagree may all
// wait and none send, so one that has waited long says what for, ever more rarely.
func (g *Group) checkStall() {
	const maxQuietTicks = 16
	c := &g.calls
	state := c.state.Load()
	if state%2 == 0 || state != c.seen {
		c.seen, c.ticks = state, 0
		return
	}
	g.checkQuitters(state / 2)
	if c.ticks++; bits.OnesCount(c.ticks) == 1 || c.ticks%maxQuietTicks == 0 {
		seq := state / 2
		tag := callTag(c.recent[seq%recentCalls].Load())
		if tag.isFor(seq) {
			g.mesh.send(g.peer(int(c.awaited.Load())), notice{Kind: kindWaiting, Group: g.id, Seq: seq, Tag: tag})
		}
	}
}

// answerStall compares another rank's call with ours. The caller holds mesh.mu.
func (g *Group) answerStall(rank int, n notice) {
	seq, running := g.calls.current()
	ours := callTag(g.calls.recent[n.Seq%recentCalls].Load())
	made := (n.Seq < seq || n.Seq == seq && running) && seq-n.Seq < recentCalls && ours.isFor(n.Seq)
	if made && ours != n.Tag {
		g.breakFor(&fault{Kind: faultMismatch, Seq: n.Seq, Rank: g.rank, Tag: ours, Other: rank, OtherTag: n.Tag})
	}
	if f := g.broken.Load(); f != nil {
		g.mesh.send(g.peer(rank), notice{Kind: kindFault, Group: g.id, Fault: f})
	}
}

func describeMismatch(f *fault) string {
	text := fmt.Sprintf("rank %d called %v, and rank %d called %v", f.Rank, f.Tag.signature(), f.Other, f.OtherTag.signature())
	if !f.OtherTag.isFor(f.Seq) {
		return text + ", but not as the same collective of the group: they have disagreed on an earlier one, or one has skipped it"
	}
	return text
}
