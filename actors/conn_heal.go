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
	"github.com/spindle-go/spindle/internal/relink"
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
	allowed := a.node.healTime(a.peer)
	limit, pause := a.futility.judge(a.relink.Position(), allowed)
	if a.conn.engine.Settled() {
		limit = min(limit, courtesyTime)
	}
	dialer, peerID := a.dialer, a.peer.ID
	if limit <= 0 {
		a.conn.engine.Lose(fmt.Errorf("%s, and no new link has carried a frame for %v (SPINDLE_RECONNECT)", cause.Error(), allowed))
		return
	}
	a.startJob(limit, func(ctx context.Context) outcome {
		var o outcome
		if dialer {
			sleep(ctx, pause)
			o = a.redial(ctx, allowed, peerID)
		} else {
			<-ctx.Done()
			o.err = errors.New("it has not dialled again")
		}
		// Neither cause is wrapped: a caller must not take it for its own context's.
		if o.err != nil {
			o.err = fmt.Errorf("%s, and did not heal within %v (SPINDLE_RECONNECT): %s", cause.Error(), allowed, o.err.Error())
		}
		return o
	})
	a.look()
}

// healing lasts until the side that dialled has done so again.
func (a *connActor) healing(ctx actor.Context) {
	a.awaitJob(ctx, a.healed, a.conn.engine.Lose)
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
		if o.err == nil && (o.Peer.ID != peerID || !a.conn.Info().Identity.Same(o.Identity)) {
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
		if o.err == nil || refusal.Code == codeUnknown || errors.Is(o.err, errs.ErrUnauthorized) || errors.Is(o.err, errGone) {
			return o
		}
		if last.err == nil || ctx.Err() == nil {
			last = o // it says more than that time ran out
		}
		if !sleep(ctx, pause/2+rand.N(pause/2)) {
			return last
		}
	}
}

// sleep reports whether d has passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// futility notices links that are agreed on and then carry nothing, so that they
// do not count as healing.
type futility struct {
	last   relink.Position
	breaks int // in a row at that position
	since  time.Time
}

// judge is called at each break. It returns how long is left to heal, and how
// long to wait before dialling.
func (f *futility) judge(at relink.Position, allowed time.Duration) (left, pause time.Duration) {
	// What one link has carried may show only in the next one's acknowledgement.
	const benefitOfDoubt = 2
	if f.breaks++; at != f.last || !at.Unacknowledged {
		f.last, f.breaks = at, 0
	}
	if f.breaks <= benefitOfDoubt {
		f.since = time.Now()
		return allowed, 0
	}
	return allowed - time.Since(f.since), min(time.Duration(f.breaks)*minRedialPause, maxRedialPause)
}
