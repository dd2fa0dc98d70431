package remote

import (
	"context"
	"errors"
	"fmt"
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
		if err != nil && (r.config.Redial < 0 || errors.Is(err, spindle.ErrUnauthorized) || errors.Is(err, spindle.ErrNoPlugin)) {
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
