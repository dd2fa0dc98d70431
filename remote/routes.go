package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// This file decides which connection an address leads to. A route stays as it is
// until its connection ends, which is what keeps messages in order.

var (
	errReplaced  = errors.New("the other node has given the connection up")
	errRestarted = errors.New("another node answers at its address now")
)

// route is where the messages for one address go. Remote.mu guards it.
type route struct {
	out *outbox // a peer's, or that of a dial
	// dialled is closed when the dial that made the route is over; nil without one.
	dialled <-chan struct{}
	// disputed is set while a rival's claim to the address is being checked.
	disputed bool
}

func (rt *route) awaitDial(ctx context.Context) error { return await(ctx, rt.dialled) }

// otherNode is one incarnation of another remote. It has several connections if
// both sides dialled at once, or it was dialled under several names.
type otherNode struct {
	announced string  // the address in its events
	peers     []*peer // the open ones, oldest first
}

// post calls put with the outbox for address, dialling if there is none.
func (r *Remote) post(address string, put func(*outbox) error) error {
	r.mu.RLock()
	if rt := r.routes[address]; rt != nil && !r.closing {
		defer r.mu.RUnlock()
		return put(rt.out)
	}
	r.mu.RUnlock()

	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.closing || r.life.Err() != nil:
		return errShutDown
	case r.routes[address] != nil:
	case isPrivate(address):
		return fmt.Errorf("%q has no listener, and no connection to this node", address)
	case !wellFormed(address):
		return fmt.Errorf("%q is not an address", address)
	case r.dials >= maxDials:
		return fmt.Errorf("%d other addresses are being dialled, which is the limit", maxDials)
	default:
		r.startDial(address)
	}
	return put(r.routes[address].out)
}

// ifRouted is post for what only takes something back, and so needs no dial.
func (r *Remote) ifRouted(address string, f func(*outbox)) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if rt := r.routes[address]; rt != nil {
		f(rt.out)
	}
}

// admit opens p, which has said h. It returns the peers that p replaces.
func (r *Remote) admit(p *peer, h hello) (replaced []*peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.theirs, p.admitted = h, true
	replaced = r.replace(p, h.lost)
	r.weighClaim(p)
	n := r.nodes[h.incarnation]
	if n == nil {
		n = &otherNode{announced: p.address()}
		r.nodes[h.incarnation] = n
		if h.incarnation != r.incarnation {
			r.publish(Connected{Address: n.announced})
		}
	}
	n.peers = append(n.peers, p)
	return replaced
}

// replace dismisses the other connections with p's node that it has lost.
func (r *Remote) replace(p *peer, lost []token) (replaced []*peer) {
	if n := r.nodes[p.theirs.incarnation]; n != nil {
		for _, old := range slices.Clone(n.peers) {
			if old != p && slices.Contains(lost, old.theirs.token) {
				r.dismiss(old, errReplaced)
				replaced = append(replaced, old)
			}
		}
	}
	return replaced
}

// weighClaim gives p the address that it claims, unless another node has it.
func (r *Remote) weighClaim(p *peer) {
	claim := p.theirs.address
	p.setAddress(claim)
	rt := r.routes[claim]
	switch {
	case claim == r.address:
		if p.theirs.incarnation != r.incarnation {
			r.giveAlias(p)
		}
	case rt == nil:
		r.bind(claim, p)
	case rt.out.peer == nil:
		// The dial will show whose the address is.
	case rt.out.peer.theirs.incarnation != p.theirs.incarnation:
		r.giveAlias(p)
		r.dispute(claim, rt)
	}
}

// giveAlias makes up an address for a peer that cannot have its own, so that
// answers still find it.
func (r *Remote) giveAlias(p *peer) {
	p.setAddress(newPrivateAddress())
	r.bind(p.address(), p)
	r.log.Warn().Str("peer", p.conn.PeerName()).Str("claimed", p.theirs.address).Str("alias", p.address()).
		Msg("a peer claims an address that another node has")
}

func (r *Remote) bind(address string, p *peer) {
	r.routes[address] = &route{out: &p.out}
	p.names = append(p.names, address)
}

// award gives address to the node that was found listening there.
func (r *Remote) award(address string, owner *otherNode) {
	r.bind(address, owner.peers[0])
	for _, n := range r.nodes {
		for _, p := range n.peers {
			switch {
			case p.theirs.address != address:
			case n == owner:
				p.setAddress(address)
			case p.address() == address:
				r.giveAlias(p)
			}
		}
	}
}

// claimant returns the node that goes by address although it has no route.
func (r *Remote) claimant(address string) *otherNode {
	for _, n := range r.nodes {
		if slices.ContainsFunc(n.peers, func(p *peer) bool { return p.address() == address }) {
			return n
		}
	}
	return nil
}

// dismiss ends p, and passes its routes to another connection of its node, if
// there is one. The caller holds mu.
func (r *Remote) dismiss(p *peer, why error) {
	p.end(why)
	if !p.admitted {
		return
	}
	p.admitted = false
	r.lost = append(r.lost[max(0, len(r.lost)-maxLost+1):], p.token)
	n := r.nodes[p.theirs.incarnation]
	n.peers = slices.DeleteFunc(n.peers, func(q *peer) bool { return q == p })
	// The other node may still be reading p. A remote that is ending sends no more
	// messages, and wants those on p read to the last.
	if len(p.names) != 0 && len(n.peers) != 0 && !r.closing && r.life.Err() == nil {
		// A failure ends that connection too.
		_ = n.peers[0].out.putControl(control{kind: kindLost, text: string(appendLost(nil, r.lost))}, letter{})
	}
	for _, name := range p.names {
		if delete(r.routes, name); len(n.peers) != 0 {
			r.bind(name, n.peers[0])
		}
	}
	if len(n.peers) == 0 {
		delete(r.nodes, p.theirs.incarnation)
		if p.theirs.incarnation != r.incarnation {
			r.publish(Disconnected{Address: n.announced, Err: context.Cause(p.life)})
		}
	}
}
