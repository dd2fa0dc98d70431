package actors

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/handshake"
)

// The pause between two dials doubles within these bounds.
const (
	minRedialPause = 2 * time.Millisecond
	maxRedialPause = 200 * time.Millisecond
)

// courtesyTime is how long a link is healed only to finish a close. The peer may
// have finished already, and be gone.
const courtesyTime = time.Second

// healTime is how long a link to that peer may take to heal, if it is positive.
func (n *Node) healTime(peer handshake.Hello) time.Duration {
	return min(n.opts.Settings.Reconnect, peer.Reconnect)
}

// broken is called when the link or the socket has failed, and the engine has no
// link. It ends the connection, or begins to heal it.
func (a *connActor) broken(cause error) {
	if a.relink == nil {
		a.conn.engine.Lose(cause)
		a.Become(a.always)
		return
	}
	a.node.log.Info().Err(cause).Str("peer", a.conn.Info().PeerName).Msg("link broken")
	a.closeTransport()
	a.conn.suspended.Store(false)
	a.Become(a.healing)
	limit := a.node.healTime(a.peer)
	if a.conn.engine.Settled() {
		limit = min(limit, courtesyTime)
	}
	dialer, peerID := a.dialer, a.peer.ID
	a.startJob(limit, func(ctx context.Context) outcome {
		var o outcome
		if dialer {
			o = a.redial(ctx, limit, peerID)
		} else {
			<-ctx.Done()
			o.err = errors.New("it has not dialled again")
		}
		// Neither cause is wrapped: a caller must not take it for its own context's.
		if o.err != nil {
			o.err = fmt.Errorf("%s, and did not heal within %v (SPINDLE_RECONNECT): %s", cause.Error(), limit, o.err.Error())
		}
		return o
	})
	a.look()
}

// healing lasts until the side that dialled has done so again.
func (a *connActor) healing(ctx actor.Context) {
	msg, ok := ctx.Message().(jobDone)
	if !ok {
		a.always(ctx)
	} else if o, ok := a.finishJob(msg); ok && o.err != nil {
		a.conn.engine.Lose(o.err)
	} else if ok {
		a.healed(o)
	}
}

func (a *connActor) healed(o outcome) {
	a.node.log.Info().Str("peer", a.conn.Info().PeerName).Str("plugin", o.Plugin).Msg("link healed")
	a.conn.reconnects.Add(1)
	a.useLink(o)
}

func (a *connActor) redial(ctx context.Context, limit time.Duration, peerID string) outcome {
	// A dial into a partition hears nothing, so it must not use up all the time.
	first := min(limit/4, time.Second)
	return retry(ctx, first, func(ctx context.Context) outcome {
		o := a.dialAndShake(ctx, handshake.Terms{Rejoin: true}, nil)
		if o.err == nil && o.Peer.ID != peerID {
			o.close(a.node)
			return outcome{err: handshake.Refusal{Code: codeUnknown, Reason: "another node answers at its address"}}
		}
		return o
	})
}

// retry repeats attempt until it succeeds, is refused for good, or ctx ends. An
// attempt that runs out of its time gives the next half as much again.
func retry(ctx context.Context, patience time.Duration, attempt func(context.Context) outcome) outcome {
	var last outcome
	for pause := minRedialPause; ; pause = min(2*pause, maxRedialPause) {
		once, cancel := context.WithTimeout(ctx, patience)
		o := attempt(once)
		if once.Err() != nil {
			patience += patience / 2
		}
		cancel()
		refusal, _ := errors.AsType[handshake.Refusal](o.err)
		if o.err == nil || refusal.Code == codeUnknown || errors.Is(o.err, errs.ErrUnauthorized) {
			return o
		}
		if last.err == nil || ctx.Err() == nil {
			last = o // it says more than that time ran out
		}
		timer := time.NewTimer(pause/2 + rand.N(pause/2))
		select {
		case <-ctx.Done():
			timer.Stop()
			return last
		case <-timer.C:
		}
	}
}
