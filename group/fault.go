package group

import (
	"errors"
	"fmt"
	"io"

	"github.com/spindle-go/spindle"
)

// fault is why a group's collectives fail, from call Seq on. Earlier ones can still
// finish: the rank that found it had sent all that it owed them.
type fault struct {
	Kind faultKind `json:"kind"`
	Seq  uint64    `json:"seq"`
	Rank int       `json:"rank"`
	// Peer is the ID of the one that was lost, since its rank may have a successor.
	Peer string `json:"peer,omitempty"`
	// In a mismatch, Rank has made call Tag, and Other has made OtherTag.
	Tag      callTag `json:"tag,omitempty"`
	Other    int     `json:"other,omitempty"`
	OtherTag callTag `json:"other_tag,omitempty"`
}

type faultKind uint8

const (
	faultLost faultKind = iota + 1
	faultLeft
	faultMismatch
	faultAbandoned
	faultClosed
	faultRevoked // fails point-to-point calls too
)

// explain is called with mesh.mu held.
func (g *Group) explain(f *fault) error {
	switch f.Kind {
	case faultLost:
		if p := g.firstLoss(); p != nil && p.place == g.WorldRank(f.Rank) {
			return g.lost(p) // which may have been replaced since
		}
		return g.lost(g.peer(f.Rank))
	case faultLeft:
		e := g.lost(g.peer(f.Rank))
		e.Err = io.EOF
		return e
	case faultMismatch:
		return fmt.Errorf("%w: %s", ErrMismatch, describeMismatch(f))
	case faultClosed:
		return fmt.Errorf("%w: rank %d has closed the group", ErrAbandoned, f.Rank)
	case faultRevoked:
		return g.afterLoss(fmt.Errorf("%w by rank %d", ErrRevoked, f.Rank))
	}
	return g.afterLoss(fmt.Errorf("%w by rank %d; Shrink gives a group that works", ErrAbandoned, f.Rank))
}

// afterLoss adds the death that is the likely reason for err. The caller holds mesh.mu.
func (g *Group) afterLoss(err error) error {
	if p := g.firstLoss(); p != nil {
		return fmt.Errorf("%w: %w", err, g.lost(p))
	}
	return err
}

// breakFor acts on a fault and passes it on, unless it is no news. The caller holds mesh.mu.
func (g *Group) breakFor(f *fault) {
	m, old := g.mesh, g.broken.Load()
	revokes := f.Kind == faultRevoked && g.ended.Load() == nil
	if old != nil && old.Seq <= f.Seq && !revokes {
		return
	}
	if p := g.peer(f.Rank); f.Kind == faultLost && f.Rank != g.rank && f.Peer == p.contact.ID && g.firstLoss() == nil {
		m.record(p, fate{died: true})
	}
	if old == nil || f.Seq < old.Seq && !revokes {
		g.broken.Store(f)
	}
	// A call that begins after this reading of the count sees broken for itself.
	if seq, _ := g.calls.current(); seq >= f.Seq {
		g.collective.Close()
	}
	n := notice{Kind: kindFault, Group: g.id, Fault: f}
	if revokes {
		g.end(g.explain(f))
		m.relayQuits()
	}
	m.spread(g.Size(), g.rank, g.peer, n)
}

// Revoke fails the group's pending and later calls, on every member, with
// [ErrRevoked]. It frees those who wait for a rank that has given up the work.
// It does not wait. Shrink and Close still work.
func (g *Group) Revoke() {
	m := g.mesh
	m.mu.Lock()
	if g.rank == Undefined {
		g.end(ErrRevoked)
	} else if !g.closed {
		g.breakFor(&fault{Kind: faultRevoked, Rank: g.rank})
	}
	m.mu.Unlock()
	m.post()
}

// cause turns the error of a call on a link's connection into the group's own.
func (g *Group) cause(p *peer, err error) error {
	m := g.mesh
	if !errors.Is(err, spindle.ErrClosed) && !errors.Is(err, spindle.ErrPeerLost) && !left(err) {
		return err
	}
	gone := p != nil && p.place != m.self && m.learn(p)
	defer m.post()
	m.mu.Lock()
	defer m.mu.Unlock()
	if why := g.ended.Load(); why != nil {
		return *why
	}
	if !gone {
		return err
	}
	g.tell(p)
	if first := g.firstLoss(); first != nil && first != p && g.peer(g.FromWorldRank(first.place)) == first {
		return fmt.Errorf("%w; before that, %w", g.lost(p), g.lost(first))
	}
	return g.lost(p)
}
