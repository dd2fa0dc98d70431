package actors

import (
	"cmp"
	"sync"

	"github.com/spindle-go/spindle/internal/handshake"
)

// The codes of refusals that a dialler acts on.
const (
	codeUnknown   = "unknown-session"
	codeDuplicate = "duplicate"
)

// registry finds the existing connection that a handshake is for. Its lock is
// taken under the engine's, so nothing under it calls the engine.
type registry struct {
	mu       sync.Mutex
	sessions map[string]*Conn // those that a dialler may rejoin
	declared map[peerKey]*Conn
}

// peerKey is what a connection is declared under: the peer's name, or else its id.
type peerKey struct{ name, id string }

func keyOf(peer handshake.Hello) peerKey {
	if peer.WantID != "" {
		return peerKey{id: peer.ID}
	}
	return peerKey{name: peer.Name}
}

// entry is what the registry knows of a connection, under its lock.
type entry struct {
	session  string
	identity handshake.Identity
	peerID   string

	declaredAs peerKey
	declaredAt string
	shaking    bool // a declared connection's own dial is in its handshake
	made       bool
	closing    bool // before it was made
	removed    bool
}

// declare registers c under a peer's key, unless another has it: that is returned.
func (r *registry) declare(name peerKey, c *Conn) *Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	if other := r.declared[name]; other != nil || c == nil {
		return other
	}
	r.name(name, c)
	return c
}

// address returns where c is declared, which becomes addr if it was nowhere.
func (r *registry) address(c *Conn, addr string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.entry.declaredAt = cmp.Or(c.entry.declaredAt, addr)
	return c.entry.declaredAt
}

func (r *registry) name(name peerKey, c *Conn) {
	if r.declared == nil {
		r.declared = map[peerKey]*Conn{}
	}
	if !c.entry.removed {
		c.entry.declaredAs, r.declared[name] = name, c
	}
}

// admit returns the connection that an agreed link is for: an existing one, or
// else fresh, once take has allowed another.
func (r *registry) admit(n *Node, res handshake.Result, fresh *Conn, take func() error) (c *Conn, rejoins bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	peer := res.Peer
	// A dialler that has missed the welcome tries again without knowing that it rejoins.
	if peer.Rejoin || r.sessions[peer.Session] != nil {
		if c := r.sessions[peer.Session]; c != nil && c.entry.peerID == peer.ID && c.entry.identity.Same(res.Identity) {
			return c, true, nil
		}
		return nil, false, handshake.Refusal{Code: codeUnknown, Reason: "the connection has ended there, or the node has been restarted"}
	}

	declared := peer.Declared && peer.ID != n.id
	c = r.declared[keyOf(peer)]
	if declared && c != nil && c.entry.made && c.entry.peerID != peer.ID && !c.entry.identity.Same(res.Identity) {
		return nil, false, handshake.Refusal{Reason: "a peer with another identity is connected under that name"}
	}
	// When both dial at once, the dial of the node with the lower id wins. A peer
	// with a new id has been restarted, and gets a new connection.
	switch {
	case !declared || c == nil || c.entry.removed || c.entry.made && c.entry.peerID != peer.ID:
		if err := take(); err != nil {
			return nil, false, err
		}
		c = fresh
	case c.entry.made || c.entry.shaking && n.id < peer.ID:
		return nil, false, handshake.Refusal{Code: codeDuplicate, Reason: "the two nodes have their declared connection already"}
	}
	if declared {
		r.name(keyOf(peer), c)
	}
	c.entry.made, c.entry.peerID, c.entry.identity = true, peer.ID, res.Identity
	if n.healTime(peer) > 0 && peer.Session != "" && r.sessions[peer.Session] == nil {
		if r.sessions == nil {
			r.sessions = map[string]*Conn{}
		}
		c.entry.session, r.sessions[peer.Session] = peer.Session, c
	}
	return c, false, nil
}

// unmake undoes admit for a declared connection whose dialler was not told.
func (r *registry) unmake(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, c.entry.session)
	c.entry.made, c.entry.session = false, ""
}

// beginShake reports whether a declared connection should go on with its dial.
func (r *registry) beginShake(c *Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.entry.shaking = !c.entry.made && !c.entry.closing
	return c.entry.shaking
}

func (r *registry) made(c *Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return c.entry.made
}

// stopShaking lets c begin no more handshakes. It reports whether c is a contact's,
// and either side's dial has got through already.
func (r *registry) stopShaking(c *Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.entry.closing = true
	return c.entry.declaredAs.id != "" && (c.entry.shaking || c.entry.made)
}

func (r *registry) shaking(c *Conn) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return c.entry.shaking
}

// endShake reports whether the dial has made the connection.
func (r *registry) endShake(c *Conn, o outcome) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.entry.shaking = false
	if o.err != nil || c.entry.made {
		return false
	}
	c.entry.made, c.entry.peerID, c.entry.identity = true, o.Peer.ID, o.Identity
	return true
}

func (r *registry) remove(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c.entry.removed = true
	if r.sessions[c.entry.session] == c {
		delete(r.sessions, c.entry.session)
	}
	// An id has no successor to make way for, and its last messages must be found.
	if r.declared[c.entry.declaredAs] == c && (c.entry.declaredAs.id == "" || !isClosed(c.usable)) {
		delete(r.declared, c.entry.declaredAs)
	}
}

// forget goes with remove, or follows it, when no unread message is left.
func (r *registry) forget(c *Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.declared[c.entry.declaredAs] == c {
		delete(r.declared, c.entry.declaredAs)
	}
}
