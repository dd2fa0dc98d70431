package group

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle"
)

// wildcards ends the calls on AnySource that may wait for a member who has gone. No
// connection's end does that for them.
type wildcards struct {
	// doubt says that such a call may have to fail; it is set under mesh.mu.
	doubt atomic.Bool

	mu      sync.Mutex // taken after mesh.mu
	waiting []*wildcard

	// Under mesh.mu.
	acked  map[*peer]bool // by AckLost
	told   map[*peer]bool // that a call has failed for
	untold map[int]*peer  // by rank: replaced before that
}

// wildcard is one such call.
type wildcard struct {
	canceler interface{ Cancel() bool }
	index    int   // in waiting, plus 1
	err      error // that it was cancelled for; under wildcards.mu
}

func (g *Group) watch(w *wildcard) {
	ws := &g.wild
	ws.mu.Lock()
	ws.waiting = append(ws.waiting, w)
	w.index = len(ws.waiting)
	ws.mu.Unlock()
	if ws.doubt.Load() {
		g.mesh.mu.Lock()
		g.interruptWildcards()
		g.mesh.mu.Unlock()
	}
}

// unwatch returns the error that w was cancelled for, if any.
func (g *Group) unwatch(w *wildcard) error {
	ws := &g.wild
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if w.index != 0 {
		last := len(ws.waiting) - 1
		moved := ws.waiting[last]
		ws.waiting[w.index-1], moved.index = moved, w.index
		ws.waiting[last], ws.waiting, w.index = nil, ws.waiting[:last], 0
	}
	return w.err
}

// interruptWildcards is called, with mesh.mu held, when their prospects may have changed.
func (g *Group) interruptWildcards() {
	ws := &g.wild
	p, err := g.whyNoSender()
	if ws.doubt.Store(err != nil); err == nil {
		return
	}
	ws.mu.Lock()
	told := false
	for _, w := range ws.waiting {
		if w.err == nil && w.canceler.Cancel() {
			w.err, told = err, true
		}
	}
	ws.mu.Unlock()
	if told {
		g.tell(p)
	}
}

// whyNoSender returns why a call on AnySource must not wait, and for whom.
func (g *Group) whyNoSender() (*peer, error) {
	if unacked := g.unacked(); len(unacked) != 0 {
		return unacked[0], fmt.Errorf("%w (AckLost lets such a call go on)", g.lost(unacked[0]))
	}
	var last *peer
	for rank := range g.Size() {
		if rank != g.rank {
			if last = g.peer(rank); last.fate.Load() == nil {
				return nil, nil
			}
		}
	}
	if last == nil {
		return nil, nil
	}
	return last, fmt.Errorf("no other member is left to send: %w", g.lost(last))
}

// unacked returns the members whose death AckLost has not returned, the earliest first.
func (g *Group) unacked() (dead []*peer) {
	for _, p := range g.mesh.losses {
		rank := g.FromWorldRank(p.place)
		if rank != Undefined && !g.wild.acked[p] && (g.id == g.mesh.id || g.peer(rank) == p) {
			dead = append(dead, p)
		}
	}
	return dead
}

// checkSuccessors fails a call on AnySource that could take a successor's message for
// that of the member whom it has replaced.
func (g *Group) checkSuccessors() error {
	if !g.wild.doubt.Load() {
		return nil
	}
	g.mesh.mu.Lock()
	defer g.mesh.mu.Unlock()
	for _, p := range g.unacked() {
		if g.peer(g.FromWorldRank(p.place)) != p {
			g.tell(p)
			return fmt.Errorf("%w, and has been replaced (AckLost lets such a call go on)", g.lost(p))
		}
	}
	return nil
}

// tell notes that the program has heard of p's end. The caller holds mesh.mu.
func (g *Group) tell(p *peer) {
	ws := &g.wild
	if ws.told == nil {
		ws.told = map[*peer]bool{}
	}
	ws.told[p] = true
	if rank := g.FromWorldRank(p.place); ws.untold[rank] == p {
		delete(ws.untold, rank)
	}
}

// possibleSender returns a member whom a call on AnySource may be waiting for, or nil.
func (g *Group) possibleSender() *peer {
	g.wild.mu.Lock()
	waits := len(g.wild.waiting) != 0
	g.wild.mu.Unlock()
	for d := 1; waits && d <= g.Size(); d++ {
		if rank := (max(g.rank, -1) + d) % g.Size(); rank != g.rank && g.peer(rank).fate.Load() == nil {
			return g.peer(rank)
		}
	}
	return nil
}

// AckLost returns the ranks that have died since its last call, the earliest first, whether
// or not they have been replaced. Until it has, a receive from AnySource that would wait
// fails, since the sender may be among them. So does any other, if one has been replaced.
func (g *Group) AckLost() (ranks []int) {
	g.mesh.mu.Lock()
	defer g.mesh.mu.Unlock()
	if g.wild.acked == nil {
		g.wild.acked = map[*peer]bool{}
	}
	for _, p := range g.unacked() {
		g.wild.acked[p] = true
		g.tell(p)
		ranks = append(ranks, g.FromWorldRank(p.place))
	}
	g.interruptWildcards()
	return ranks
}

var errStranger = errors.New("a message has come from a process that is no member")

// sender returns the member at the other end of a connection, or nil.
func (g *Group) sender(conn *spindle.Conn) *peer {
	m := g.mesh
	if p, ok := m.byConn.Load(conn); ok {
		return p.(*peer)
	}
	if conn == nil {
		return nil
	}
	m.mu.Lock()
	p := m.byID[conn.PeerID()]
	m.mu.Unlock()
	if p == nil || m.declare(p) != nil {
		return nil
	}
	return p
}
