package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"
)

const (
	// tick is how often the mesh looks for calls that wait on a member who may never answer.
	tick = 250 * time.Millisecond
	// leaveGrace is how long a gap in the ring stays open when a member has left in good
	// order. As a rule all are leaving then, and a new connection would be in vain.
	leaveGrace = 5 * time.Second
)

// mesh is what a group from New shares with all that descend from it: the processes,
// each at a place, and what is known of their fate. It lasts until the last of those
// groups is closed.
type mesh struct {
	node    *spindle.Node
	id      string
	self    int // or Undefined
	peers   []atomic.Pointer[peer]
	notices *spindle.Space
	life    context.Context
	stop    context.CancelFunc
	wake    chan struct{}
	posting sync.Mutex // held while the outbox is emptied

	gathering gathering

	// mu is taken in the node's handler, so it is never held across a call that waits.
	mu      sync.Mutex
	byID    map[string]*peer
	byConn  sync.Map // *spindle.Conn to *peer; what AnySource needs, without mu
	unmade  []*peer  // declared, and not yet known to be connected
	losses  []*peer  // in the order that they became known
	groups  map[string]*Group
	absent  records
	quits   quits
	outbox  []letter
	changed chan struct{} // closed, and replaced, when a member's fate or vote is learnt
}

func newMesh(node *spindle.Node, r Roster) (*mesh, error) {
	switch {
	case node == nil:
		return nil, invalid("the node is nil")
	case r.ID == "" || len(r.ID) > maxRosterID:
		return nil, invalid("the roster's ID has %d bytes; want 1 to %d", len(r.ID), maxRosterID)
	case len(r.Members) == 0 || len(r.Members) > MaxSize:
		return nil, invalid("the roster has %d members; want 1 to %d", len(r.Members), MaxSize)
	}
	m := &mesh{
		node: node, id: digest(r.ID), self: Undefined, peers: make([]atomic.Pointer[peer], len(r.Members)),
		wake: make(chan struct{}, 1), changed: make(chan struct{}), byID: map[string]*peer{}, groups: map[string]*Group{},
	}
	for place, contact := range r.Members {
		if contact.ID == "" || contact.Addr == "" {
			return nil, invalid("rank %d has no ID or no address", place)
		}
		if other := m.byID[contact.ID]; other != nil {
			return nil, invalid("ranks %d and %d are the same node, %q", other.place, place, contact.Name)
		}
		if contact.ID == node.ID() {
			m.self = place
		}
		m.seat(&peer{contact: contact, place: place})
	}
	m.notices = node.Space(spaceName(m.id, "/notices"))
	if _, err := m.notices.TryProbe(spindle.AnyTag); errors.Is(err, spindle.ErrClosed) && node.Context().Err() == nil {
		return nil, invalid("the roster's ID %q has been used on this node before", r.ID)
	}
	node.Label(m.notices, spindle.Labels{Internal: true})
	m.startGathering()
	m.life, m.stop = context.WithCancel(node.Context())
	return m, nil
}

func (m *mesh) seat(p *peer) {
	m.byID[p.contact.ID] = p
	m.peers[p.place].Store(p)
}

// start connects to the neighbours. One that has gone is no error here.
func (m *mesh) start(ctx context.Context) error {
	// Before the handler runs: the unread greeting of a neighbour that has died keeps
	// its connection, and so the manner of its end, until it is declared.
	var greeted []*spindle.Conn
	for _, p := range m.neighbours() {
		if err := m.declare(p); err != nil {
			return err
		}
		m.greet(p)
		greeted = append(greeted, p.notices)
	}
	m.notices.Handle(spindle.AnyTag, m.handle)
	go m.run()
	for _, conn := range greeted {
		// Flush covers only completed sends, and this one completes behind the first.
		if conn.Send(ctx, noticeVersion, greeting) == nil {
			_ = conn.Flush(ctx) // its watcher sees to a failure
		}
	}
	if m.life.Err() != nil {
		return context.Cause(m.life)
	}
	return ctx.Err()
}

// run does what the handler may not wait for, and the chores.
func (m *mesh) run() {
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for {
		select {
		case <-m.life.Done():
			return
		case <-m.wake:
		case <-ticker.C:
			m.inquire()
		}
		m.post()
	}
}

func (m *mesh) rouse() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// inquire makes sure that every wait is on a connection, whose end would show.
func (m *mesh) inquire() {
	suspects := m.neighbours()
	m.mu.Lock()
	suspects, m.unmade = append(suspects, m.unmade...), nil
	for _, g := range m.groups {
		g.checkStall()
		if g.wild.doubt.Load() {
			g.interruptWildcards() // one that was spared for a message may have lost it to another
		}
		if p := g.possibleSender(); p != nil {
			suspects = append(suspects, p)
		}
	}
	m.mu.Unlock()
	for _, p := range suspects {
		if m.declare(p) == nil {
			m.greet(p)
		}
	}
}

// neighbours returns the nearest peer in each direction that is not known to have gone.
// It looks past one that has left only after leaveGrace.
func (m *mesh) neighbours() (found []*peer) {
	size := len(m.peers)
	for _, step := range [...]int{1, size - 1} {
		for place := (m.self + step) % size; m.self != Undefined && place != m.self; place = (place + step) % size {
			p := m.peers[place].Load()
			f := p.fate.Load()
			if f == nil && !slices.Contains(found, p) {
				found = append(found, p)
			}
			if f == nil || !f.died && time.Since(f.at) < leaveGrace {
				break
			}
		}
	}
	return found
}

// add takes in a new group, with what has been heard of it already.
func (m *mesh) add(g *Group) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil { // its parent was closed meanwhile
		g.closed = true
		g.end(errGroupClosed)
		return
	}
	m.groups[g.id] = g
	g.interruptWildcards()
	for _, l := range m.absent.take(g.id) {
		m.act(l.peer, l.notice)
	}
}

var errGroupClosed = fmt.Errorf("%w: the group is closed", spindle.ErrClosed)

func (m *mesh) remove(g *Group) {
	m.mu.Lock()
	if !g.closed {
		g.closed = true
		g.end(errGroupClosed)
		delete(m.groups, g.id)
		m.absent.closed(g)
		g.answerVoters()
		if len(m.groups) == 0 {
			m.quit(g)
		}
		m.signal()
	}
	last := len(m.groups) == 0
	if last {
		m.stop()
	}
	m.mu.Unlock()
	m.post()
	if last {
		m.notices.Close()
		m.gathering.space.Close()
	}
}

// end fails all calls of the group. The caller holds mesh.mu.
func (g *Group) end(why error) {
	if g.ended.Load() == nil || g.closed {
		g.ended.Store(&why)
	}
	g.direct.Close()
	g.collective.Close()
}

// signal wakes those who wait for news. The caller holds mu.
func (m *mesh) signal() {
	close(m.changed)
	m.changed = make(chan struct{})
}
