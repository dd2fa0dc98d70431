package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/spindle-go/spindle"
)

const (
	// maxDials bounds the addresses that are being dialled, and so their queues.
	maxDials       = 1024
	firstRedialGap = 10 * time.Millisecond
	maxRedialGap   = 250 * time.Millisecond
)

// startDial makes a route that collects messages until the dial is over. The
// caller holds mu.
func (r *Remote) startDial(address string) {
	ctx, cancel := context.WithCancelCause(r.life)
	out, done := &outbox{r: r, giveUp: cancel}, make(chan struct{})
	r.routes[address] = &route{out: out, dialled: done}
	r.dials++
	r.running.Go(func() {
		defer close(done)
		defer cancel(nil)
		p, err := r.reach(ctx, address)
		if err = r.finishDial(address, out, p, err); err != nil {
			out.close(fmt.Errorf("reach %q: %w", address, err))
		}
	})
}

// reach returns the peer at address, once it has been admitted.
func (r *Remote) reach(ctx context.Context, address string) (*peer, error) {
	ctx, cancel := context.WithTimeout(ctx, r.config.DialTimeout)
	defer cancel()
	gaps := backoff.NewExponentialBackOff()
	gaps.InitialInterval, gaps.MaxInterval = firstRedialGap, maxRedialGap
	conn, err := backoff.Retry(ctx, func() (*spindle.Conn, error) {
		conn, err := r.node.Dial(ctx, address)
		if err != nil && (r.config.Redial < 0 || errors.Is(err, spindle.ErrUnauthorized)) {
			err = backoff.Permanent(err)
		}
		return conn, err
	}, backoff.WithBackOff(gaps), backoff.WithMaxElapsedTime(r.config.Redial))
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	p := r.peerOnLocked(conn)
	p.dialled = true
	r.mu.Unlock()
	if err := p.meet(ctx); err != nil {
		p.end(err)
		conn.Abort()
		return nil, err
	}
	return p, nil
}

// finishDial hands what the dial has collected to the oldest connection with the
// node that answered, so that all the node's names share one queue. If none did,
// a node that has come by itself meanwhile will do.
func (r *Remote) finishDial(address string, out *outbox, p *peer, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dials--
	delete(r.routes, address)
	var owner *otherNode
	if err != nil {
		owner = r.claimant(address)
	} else {
		owner, err = r.nodes[p.theirs.incarnation], context.Cause(p.life)
	}
	if owner == nil {
		return err
	}
	r.award(address, owner)
	owner.peers[0].out.adopt(out)
	return nil
}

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
