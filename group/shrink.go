package group

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle"
)

// To shrink, each member tells the lowest rank that has not gone that it is ready. That
// one waits until every other is ready or has gone, and sends all its verdict. If it dies
// meanwhile, the next takes over, and first asks whether anybody has its verdict.

// verdict is the membership of a shrunk group.
type verdict struct {
	ID string `json:"id"`
	// Members has a bit for each rank of the old group.
	Members []byte `json:"members"`
}

func (v *verdict) has(rank int) bool { return v.Members[rank/8]>>(rank%8)&1 != 0 }

// shrinking is a group's part in that, under mesh.mu.
type shrinking struct {
	running, done bool
	decider       int          // whom we have told, plus 1
	votes         map[int]bool // by rank: ready, or else taking no part
	verdict       *verdict
}

// Shrink returns a group of the members that are left, in their order. Every one of
// them calls it, once, and all get the same group. A member that dies during the call may
// be in it: its first collective then fails, and it can be shrunk again. One that closes
// g instead is left out.
//
// Shrink first revokes g, which frees the members that wait in it. After ctx has ended it
// may be called again. One member connects to all the others.
func (g *Group) Shrink(ctx context.Context) (*Group, error) {
	m, s := g.mesh, &g.shrink
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.Lock()
	refused := g.rank == Undefined || s.running || s.done
	s.running = s.running || !refused
	m.mu.Unlock()
	if refused {
		return nil, g.failed("Shrink", invalid("this process is no member, or has called Shrink on the group already"))
	}
	g.Revoke()
	v, err := g.agree(ctx)
	if err == nil && !v.has(g.rank) {
		err = fmt.Errorf("%w: the others have taken this rank for lost, and gone on without it", spindle.ErrPeerLost)
	}
	m.mu.Lock()
	s.running, s.done = false, err == nil
	m.mu.Unlock()
	if err != nil {
		return nil, g.failed("Shrink", err)
	}
	places := []int{}
	for rank := range g.Size() {
		if v.has(rank) {
			places = append(places, g.WorldRank(rank))
		}
	}
	return g.bequeath(m.newGroup(digest(v.ID), g.derivedName("/shrunk"), places)), nil
}

func (g *Group) agree(ctx context.Context) (*verdict, error) {
	m := g.mesh
	for {
		m.mu.Lock()
		if g.closed {
			m.mu.Unlock()
			return nil, errGroupClosed
		}
		v, changed := g.advanceShrink(), m.changed
		m.mu.Unlock()
		if v != nil {
			return v, g.announce(ctx)
		}
		m.post()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-m.life.Done():
			if m.node.Context().Err() != nil {
				return nil, context.Cause(m.life)
			}
		}
	}
}

// out reports whether a rank will take no part.
func (g *Group) out(rank int) bool {
	ready, voted := g.shrink.votes[rank]
	p := g.peer(rank)
	return rank != g.rank && (p.fate.Load() != nil || p.predecessor != nil || p.quit || voted && !ready)
}

// advanceShrink returns the verdict once there is one. The caller holds mesh.mu.
func (g *Group) advanceShrink() *verdict {
	m, s := g.mesh, &g.shrink
	if s.verdict != nil {
		return s.verdict
	}
	decider := 0
	for g.out(decider) {
		decider++
	}
	if s.decider != decider+1 {
		s.decider = decider + 1
		m.send(g.peer(decider), notice{Kind: kindReady, Group: g.id})
		for rank := 0; rank < g.Size() && decider == g.rank; rank++ {
			if !s.votes[rank] {
				m.send(g.peer(rank), notice{Kind: kindAsk, Group: g.id})
			}
		}
	}
	if decider != g.rank {
		return nil
	}
	v := &verdict{ID: rand.Text(), Members: make([]byte, (g.Size()+7)/8)}
	for rank := range g.Size() {
		switch {
		case g.out(rank):
		case rank == g.rank || s.votes[rank]:
			v.Members[rank/8] |= 1 << (rank % 8)
		default:
			return nil
		}
	}
	s.verdict = v
	return v
}

// announce sends the verdict to all who wait for ours, and sees it leave.
func (g *Group) announce(ctx context.Context) error {
	m := g.mesh
	m.mu.Lock()
	g.answerVoters()
	m.mu.Unlock()
	// Each of them has sent to us, so its connection is there and the send goes at once.
	if err := spindle.WaitAll(ctx, m.post()...); ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return err
	}
	return nil
}

// answerVoters tells those who wait for us the verdict, or else that we take no part.
// The caller holds mesh.mu.
func (g *Group) answerVoters() {
	s := &g.shrink
	for rank, ready := range s.votes {
		if ready {
			g.mesh.send(g.peer(rank), notice{Kind: kindVerdict, Group: g.id, Verdict: s.verdict})
			delete(s.votes, rank)
		}
	}
}

// heeds reports whether a rank's verdict counts. That of an earlier decider does not,
// however late it comes: one in between may have given another to some.
func (g *Group) heeds(rank int) bool {
	decider := g.shrink.decider - 1
	return decider == rank || decider == g.rank && rank > g.rank
}

// hearOfShrink is called with mesh.mu held.
func (g *Group) hearOfShrink(rank int, n notice) {
	m, s, v := g.mesh, &g.shrink, n.Verdict
	if s.votes == nil {
		s.votes = map[int]bool{}
	}
	g.breakFor(&fault{Kind: faultRevoked, Rank: rank})
	switch {
	case n.Kind != kindVerdict && s.verdict != nil:
		m.send(g.peer(rank), notice{Kind: kindVerdict, Group: g.id, Verdict: s.verdict})
	case n.Kind != kindVerdict:
		s.votes[rank] = true
	case v == nil:
		s.votes[rank] = false
	case s.verdict == nil && len(v.Members) == (g.Size()+7)/8 && (g.heeds(rank) || !v.has(g.rank)):
		s.verdict = v
	}
	m.signal()
}
