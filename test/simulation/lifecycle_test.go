package simulation

import (
	"context"
	"slices"
	"time"
)

// makeDeclared makes the declared connections that nothing has made yet. That
// comes before a long wait, a loss or a close, after which the two declarations
// might no longer stand for one connection.
func (w *world) makeDeclared() {
	for _, l := range w.links {
		if !l.unmade {
			continue
		}
		made := func() bool { return l.ends[0].conn.Plugin() != "" && l.ends[1].conn.Plugin() != "" }
		if w.settle(); !made() {
			w.flush(&call{end: l.ends[0]})
		}
		if !w.within(handshakeTimeout, made) {
			w.failf("hang: %v was declared and used, but is not made", l.ends[0])
		}
		if l.unmade = false; w.faults.breaking(l) {
			w.endanger(l, healable)
		}
	}
}

// within reports whether the condition comes true in time.
func (w *world) within(limit time.Duration, condition func() bool) bool {
	w.settle()
	for waited, nap := time.Duration(0), 200*time.Microsecond; !condition(); nap = min(4*nap, peerTimeout) {
		if waited >= limit {
			return false
		}
		nap = min(nap, limit-waited)
		w.sleep(nap)
		waited += nap
	}
	return true
}

func (w *world) stepDial() {
	const maxLinks = 6
	e := w.anyEnd()
	if a, b := e.node, e.peer.node; len(w.links) < maxLinks && a.closed == 0 && b.closed == 0 && !w.faults.hinder(a, b) {
		w.dial(a, b)
	}
}

func (w *world) stepClose() {
	w.makeDeclared()
	w.close(w.impatient(&call{end: w.anyEnd()}))
}

func (w *world) close(c *call) {
	c.kind, c.name = kindClose, "Close"
	if c.ctx != nil {
		c.name = "Shutdown"
	}
	w.closing(c.end)
	w.block(c, func(ctx context.Context) outcome {
		if c.cancel == nil {
			return outcome{err: c.end.conn.Close()}
		}
		return outcome{err: c.end.conn.Shutdown(ctx)}
	})
}

func (w *world) closing(e *end) {
	if e.closed != 0 {
		return
	}
	e.closed, e.closedAt = w.now(), time.Now()
	// If a link breaks with the last word of a close on it, one side has left and
	// the other cannot tell that it has.
	if w.faults.breaking(e.link) {
		e.link.shaky.mark(e.closed)
	}
}

func (w *world) stepAbort() {
	w.makeDeclared()
	e := w.anyEnd()
	w.closing(e)
	now := w.now()
	e.link.doom(now)
	w.logf("#%d Abort on %v", now, e)
	e.conn.Abort()
	e.shut.mark(w.now())
	w.counts[countAborts]++
}

func (w *world) stepCloseNode() {
	w.makeDeclared()
	w.closeNode(w.impatient(&call{node: pick(w, w.nodes...)}))
}

func (w *world) closeNode(c *call) {
	n := c.node
	c.kind, c.name = kindCloseNode, "Node.Shutdown"
	n.closed.mark(w.now())
	n.handlers = nil
	for _, e := range n.ends {
		// With the listener gone, nothing can heal.
		if w.closing(e); w.faults.breaking(e.link) {
			e.link.doom(n.closed)
		}
	}
	w.block(c, func(ctx context.Context) outcome { return outcome{err: n.Shutdown(ctx)} })
}

func (w *world) stepSuspend() {
	w.makeDeclared()
	c := w.impatient(&call{kind: kindSuspend, name: "Suspend", end: w.anyEnd()})
	suspend := c.end.conn.Suspend
	if w.chance(15) {
		c.name, c.node, c.end, suspend = "Node.Suspend", c.end.node, nil, c.end.node.Suspend
	}
	w.block(c, func(ctx context.Context) outcome { return outcome{err: suspend(ctx)} })
}

func (w *world) stepResume() {
	e := w.anyEnd()
	if i := slices.IndexFunc(w.links, func(l *link) bool { return l.ends[0].conn.Suspended() }); i >= 0 {
		e = pick(w, w.links[i].ends[:]...)
	}
	if e.link.unmade {
		return
	}
	if c := w.impatient(&call{node: e.node}); w.chance(15) {
		c.kind, c.name = kindResume, "Node.Resume"
		w.block(c, func(ctx context.Context) outcome { return outcome{err: e.node.Resume(ctx)} })
	} else {
		c.end = e
		w.resume(c)
	}
}

func (w *world) resume(c *call) {
	c.kind, c.name = kindResume, "Resume"
	w.block(c, func(ctx context.Context) outcome { return outcome{err: c.end.conn.Resume(ctx)} })
}

// stepIdle outlasts PeerTimeout, and sometimes the time after which idle
// connections give their credit back.
func (w *world) stepIdle() {
	w.makeDeclared()
	w.sleep(pick(w, 3*peerTimeout/2, 3*peerTimeout/2, 8*time.Second))
}
