package group

import (
	"crypto/rand"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

// peer is one run of one process of a mesh.
type peer struct {
	contact spindle.Contact
	place   int
	// predecessor is the one whose place it has taken, if any.
	predecessor *peer
	// fate is nil until the peer is known to have gone. It is set under mesh.mu.
	fate    atomic.Pointer[fate]
	greeted atomic.Bool
	quit    bool // it has closed its last group; under mesh.mu

	declaring sync.Mutex
	// These are set once, under declaring. out and in differ only for this process
	// itself, which is at both ends of its connection.
	out, in, notices *spindle.Conn
}

// fate is how a peer has gone.
type fate struct {
	// died says that it did not leave in good order. That is unknown, and so false, of
	// one that had gone before anybody connected to it.
	died bool
	err  error     // nil if another member has reported it
	at   time.Time // when it became known
}

func left(err error) bool { return errors.Is(err, io.EOF) }

// link is a peer's connection in the spaces of one group.
type link struct {
	peer                *peer
	out, in, collective *spindle.Conn
}

// link returns the way to a rank, and makes no connection yet.
func (g *Group) link(rank int) (*link, error) {
	if g.has(rank) {
		if l := g.links[rank].Load(); l != nil {
			return l, nil
		}
	}
	return g.newLink(rank)
}

func (g *Group) newLink(rank int) (*link, error) {
	if !g.has(rank) {
		return nil, invalid("there is no rank %d among %d", rank, g.Size())
	}
	if err := g.ended.Load(); err != nil {
		return nil, *err
	}
	m := g.mesh
	for {
		p := g.peer(rank)
		if err := m.declare(p); err != nil {
			return nil, err
		}
		if p.fate.Load() != nil {
			m.greet(p) // a receive need not wait for the tick
		}
		l := &link{peer: p, out: g.direct.On(p.out), in: g.direct.On(p.in), collective: g.collective.On(p.out)}
		m.mu.Lock()
		current, untold := g.peer(rank) == p, g.wild.untold[rank]
		if untold != nil {
			g.tell(untold)
		} else if current {
			g.links[rank].Store(l)
		}
		m.mu.Unlock()
		if untold != nil {
			return nil, g.lost(untold)
		}
		if current {
			return l, nil
		}
	}
}

// declare gives the peer its connection. It may wait a moment for the node.
func (m *mesh) declare(p *peer) error {
	p.declaring.Lock()
	defer p.declaring.Unlock()
	if p.out != nil {
		return nil
	}
	if p.place == m.self {
		return m.loop(p)
	}
	conn, err := m.node.DeclareContact(p.contact)
	if err != nil {
		return err
	}
	p.out, p.in, p.notices = conn, conn, m.notices.On(conn)
	m.byConn.Store(conn, p)
	m.mu.Lock()
	m.unmade = append(m.unmade, p)
	m.mu.Unlock()
	go func() {
		select {
		case <-conn.Done():
			m.learn(p)
		case <-m.life.Done():
		}
	}()
	return nil
}

// loop connects the process to itself, and finds the other end by a first message.
func (m *mesh) loop(p *peer) error {
	out, err := m.node.Dial(m.life, p.contact.Addr)
	if err != nil {
		return err
	}
	space := m.node.Space(spaceName(rand.Text(), "/self"))
	defer space.Close()
	m.node.Label(space, spindle.Labels{Internal: true})
	space.On(out).PostSend(0, nil)
	st, err := space.Recv(m.life, spindle.AnyTag, nil)
	if err != nil {
		out.Abort()
		return err
	}
	p.out, p.in = out, st.Conn
	m.byConn.Store(st.Conn, p)
	go func() {
		<-m.life.Done()
		_ = out.Close() // whatever is unread was for closed groups
	}()
	return nil
}

// greet makes a declared connection dial, unless the peer has done so.
func (m *mesh) greet(p *peer) {
	if p.notices != nil && !p.greeted.Swap(true) {
		p.notices.PostSend(noticeVersion, greeting)
	}
}

// learn records the fate of a peer whose connection has ended, and reports whether it has.
func (m *mesh) learn(p *peer) bool {
	err := p.out.Err()
	if err == nil || m.node.Context().Err() != nil {
		return false
	}
	// What it said last may explain why it has gone.
	for {
		if _, err := p.notices.TryProbe(spindle.AnyTag); err != nil {
			break
		}
		buf := make([]byte, maxNotice)
		r := p.notices.PostRecv(spindle.AnyTag, buf)
		if r.Cancel() {
			break
		}
		if st, err := r.Wait(m.life); err == nil {
			m.handle(spindle.Message{Conn: p.out, Tag: st.Tag, Data: buf[:st.N]})
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	wasMade := p.out.LocalAddr() != ""
	m.record(p, fate{died: wasMade && errors.Is(err, spindle.ErrPeerLost), err: err})
	return true
}

// record acts on a peer's fate, unless that is no news. The caller holds mu.
func (m *mesh) record(p *peer, f fate) {
	old := p.fate.Load()
	if old != nil && (old.died || !f.died) {
		if old.err == nil {
			p.fate.Store(&fate{died: old.died, err: f.err, at: old.at})
		}
		return
	}
	f.at = time.Now()
	p.fate.Store(&f)
	if f.died {
		m.losses = append(m.losses, p)
		m.spreadAll(notice{Kind: kindLost, Peer: p.contact.ID})
	}
	for _, g := range m.groups {
		g.interruptWildcards()
	}
	m.signal()
}

// lost is the error for a member that has gone.
func (g *Group) lost(p *peer) *LostError {
	e := &LostError{Rank: g.FromWorldRank(p.place), Name: p.contact.Name}
	if f := p.fate.Load(); f != nil {
		e.Err = f.err
	}
	return e
}

// firstLoss returns the member whose death was known first, or nil. One death often
// causes others, and the first is the one to name. The caller holds mesh.mu.
func (g *Group) firstLoss() *peer {
	for _, p := range g.mesh.losses {
		if g.FromWorldRank(p.place) != Undefined {
			return p
		}
	}
	return nil
}

// Lost lists the ranks that are known here to have died or gone silent, the earliest
// first. Those that have been replaced, or have left in good order, are not among them.
func (g *Group) Lost() []int {
	g.mesh.mu.Lock()
	defer g.mesh.mu.Unlock()
	return g.lostRanks()
}

func (g *Group) lostRanks() (ranks []int) {
	for _, p := range g.mesh.losses {
		if rank := g.FromWorldRank(p.place); rank != Undefined && g.peer(rank) == p {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}
