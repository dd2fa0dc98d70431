package simulation

import (
	"fmt"
	"time"

	"github.com/spindle-go/spindle"
)

// These are the documented reserve of each space on each connection.
const (
	reserveEnvelopes = 32
	reserveBytes     = 64<<10 + 128 + reserveEnvelopes*256
)

// lull ends every fault and suspension, and fails unless all that can complete
// then does. Without a fault to get over, that has to happen before the next
// heartbeat could make up for a lost wake-up.
func (w *world) lull() {
	w.logf("a lull")
	w.makeDeclared()
	patience := peerTimeout / 16
	if w.faults.end(w) || w.endMayTakeTime() {
		patience = 2 * (closeTimeout + reconnectTime)
	}
	var stuck string
	if !w.within(patience, func() bool { w.collect(); stuck = w.stuck(); return stuck == "" }) {
		w.failf("hang: after %v without a fault, %s", patience, stuck)
		for _, l := range w.links {
			for _, e := range l.ends {
				w.logf("%v: plugin %q, suspended %v, error %v, %+v", e, e.conn.Plugin(), e.conn.Suspended(), e.conn.Err(), e.conn.Stats())
			}
		}
	}
	// A node on which nobody waits takes a millisecond to notice a withdrawal.
	w.sleep(3 * time.Millisecond)
	w.faults.forget()
	now := w.now()
	for _, m := range w.calls {
		if m.kind == kindSend && m.ended != 0 && m.err != nil {
			m.gone.mark(now)
		}
	}
}

// endMayTakeTime reports whether a timeout may have to be waited out: that of a
// close whose copies cannot leave, or Reconnect after an abort that found no link
// to tell the peer on.
func (w *world) endMayTakeTime() bool {
	for _, l := range w.links {
		for _, e := range l.ends {
			if e.closed != 0 && !w.over(l) && (e.backedUp() || l.heals && l.lossy != 0) {
				return true
			}
		}
	}
	return false
}

// over reports whether both sides have published the end of a link.
func (w *world) over(l *link) bool {
	a, b := l.ends[0], l.ends[1]
	return len(a.node.events[a.conn]) > 1 && len(b.node.events[b.conn]) > 1
}

// stuck returns something that should have happened by now and has not. It
// resumes what it finds suspended.
func (w *world) stuck() string {
	for _, c := range w.pending {
		if c.kind >= kindClose {
			return fmt.Sprintf("this waits: %v", c)
		}
	}
	resumed := ""
	for _, l := range w.links {
		if l.open() && l.ends[0].conn.Suspended() && l.ends[1].conn.Suspended() {
			w.resume(&call{end: pick(w, l.ends[:]...)})
			resumed = fmt.Sprintf("%v is suspended", l.ends[0])
		}
	}
	if resumed != "" {
		return resumed
	}
	for _, l := range w.links {
		a, b := l.ends[0].conn, l.ends[1].conn
		switch open := l.open(); {
		case !open && !w.over(l):
			return fmt.Sprintf("%v has begun to end, and not both sides have published that", l.ends[0])
		case open && (a.Plugin() == "" || b.Plugin() == "" || a.Suspended() || b.Suspended()):
			return fmt.Sprintf("%v has no link", l.ends[0])
		}
	}
	waiting := w.waitingMessages()
	for _, c := range w.pending {
		if why := w.whyNotWait(c, waiting); why != "" {
			return fmt.Sprintf("this waits although %s: %v", why, c)
		}
	}
	for _, n := range w.nodes {
		for _, h := range n.handlers {
			for _, m := range waiting {
				// Handlers pause while their replies cannot leave.
				if h.wants(m) && !m.end.peer.backedUp() {
					return fmt.Sprintf("handler #%d has not been given %v", h.began, m)
				}
			}
		}
	}
	return ""
}

// waitingMessages returns those on open connections that the peer should have
// heard of, and that nothing has received.
func (w *world) waitingMessages() (waiting []*call) {
	received := map[spindle.Tag]bool{}
	for _, c := range w.calls {
		if c.received() {
			received[c.status.Tag] = true
		}
	}
	for _, m := range w.calls {
		if m.kind == kindSend && m.err == nil && !received[m.tag] && m.end.link.open() && !m.end.outOfEnvelopes() {
			waiting = append(waiting, m)
		}
	}
	return waiting
}

// backedUp reports whether sends may be waiting for the peer's budget.
func (e *end) backedUp() bool { return e.peer.node.tight() && e.conn.Stats().QueuedSends != 0 }

// outOfEnvelopes reports whether sends may be waiting even to be announced.
func (e *end) outOfEnvelopes() bool {
	return e.backedUp() && e.conn.Stats().QueuedSends > reserveEnvelopes && e.peer.conn.Stats().UnmatchedMessages >= reserveEnvelopes
}

func (w *world) whyNotWait(c *call, waiting []*call) string {
	switch {
	case c.ctx != nil && c.ctx.Err() != nil:
		return "its context has ended"
	case c.asked:
		return "it was cancelled"
	case c.node.closed != 0:
		return "its node is closed"
	case c.end != nil && !c.end.link.open():
		return "its connection has ended"
	case c.kind == kindFlush && !c.end.backedUp(), c.kind == kindSend && !c.sync && !c.end.peer.node.tight():
		return "the peer has budget"
	case c.kind == kindRecv, c.kind == kindProbe:
		for _, m := range waiting {
			// A probe leaves to handlers what they may yet take.
			if c.wants(m) && (c.kind == kindRecv || len(c.node.handlers) == 0) {
				return fmt.Sprintf("it matches (%v)", m)
			}
		}
	}
	return ""
}

// checkBudgets holds what the nodes say that they keep against the budgets.
func (w *world) checkBudgets() {
	for _, n := range w.nodes {
		if !n.tight() {
			continue
		}
		// Each space may hold one message beyond the budget for a handler.
		reserves, forced, total := len(w.spaces)*reserveBytes, min(len(n.everHandled), len(w.spaces))*(maxSize+128), 0
		for _, e := range n.ends {
			stats := e.conn.Stats()
			if total += stats.UnmatchedBytes; stats.UnmatchedBytes > n.config.ConnBudget+reserves+forced {
				w.failf("budget: %v holds %d B of unmatched messages", e, stats.UnmatchedBytes)
			}
			if stats.UnmatchedBytes > tightBudget/2 && e.peer.conn.Stats().QueuedSends != 0 {
				w.counts[countSqueezed] = 1
			}
		}
		if total > n.config.NodeBudget+len(n.ends)*reserves+forced {
			w.failf("budget: node %s holds %d B of unmatched messages", n.name, total)
		}
	}
}
