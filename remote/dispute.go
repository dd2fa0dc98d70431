package remote

import (
	"context"
	"slices"

	"github.com/spindle-go/spindle"
)

// dispute settles a second claim to an address by asking who listens there. That
// is how a node that restarts gets its address back before the silence of its
// former self has been noticed. The caller holds mu, and running counts it.
func (r *Remote) dispute(address string, rt *route) {
	if rt.disputed || isPrivate(address) {
		return
	}
	rt.disputed = true
	r.running.Go(func() {
		listening, err := r.whoListens(address)
		r.mu.Lock()
		defer r.mu.Unlock()
		rt.disputed = false
		owner := r.nodes[listening]
		if err != nil || owner == nil || owner.peers[0].theirs.address != address {
			return
		}
		if now := r.routes[address]; now != nil {
			holder := now.out.peer
			if holder == nil || holder.theirs.incarnation == listening {
				return
			}
			for _, p := range slices.Clone(r.nodes[holder.theirs.incarnation].peers) {
				r.dismiss(p, errRestarted)
			}
		}
		r.award(address, owner)
	})
}

// whoListens says no hello, so that neither side routes anything over its connection.
func (r *Remote) whoListens(address string) (incarnation, error) {
	ctx, cancel := context.WithTimeout(r.life, r.config.DialTimeout)
	defer cancel()
	conn, err := r.node.Dial(ctx, address)
	if err != nil {
		return incarnation{}, err
	}
	defer r.hangUp(conn)
	var who incarnation
	conn = r.space.On(conn)
	// The reader has posted only a probe, so this receive gets the answer.
	answer := conn.PostRecv(spindle.Match{Tag: tagIAm}, who[:])
	if err = conn.Send(ctx, tagWho, nil); err == nil {
		_, err = answer.Wait(ctx)
	}
	if err != nil {
		return incarnation{}, err
	}
	return who, nil
}
