package simulation

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/spindle-go/spindle"
)

// received reports whether c is a receive or a handler's run that got a message.
func (c *call) received() bool {
	return (c.kind == kindRecv || c.kind == kindHandled) && c.ended != 0 && delivered(c.err)
}

// checkAtOnce draws the conclusions that cannot wait for the end of the seed,
// from a call that has just returned.
func (w *world) checkAtOnce(c *call) {
	ends := c.node.ends
	if c.end != nil {
		ends = []*end{c.end}
	}
	if c.kind == kindClose || c.kind == kindCloseNode {
		for _, e := range ends {
			e.shut.mark(c.ended)
			if c.ctxErr != nil && errors.Is(c.err, c.ctxErr) {
				e.link.doom(c.began) // it has aborted
			}
		}
	}
	if c.err != nil || c.kind != kindFlush && c.kind != kindClose {
		return
	}
	e := c.end
	e.confirmed = max(e.confirmed, c.began)
	accepted := uint64(0)
	for _, m := range w.calls {
		if m.end == e && m.accepted() && m.ended.before(c.began) {
			accepted++
		}
	}
	if arrived := e.peer.conn.Stats().MessagesReceived; arrived < accepted && e.peer.closed == 0 {
		w.failf("confirmed: %d messages were accepted before %v, but only %d have arrived", accepted, c, arrived)
	}
}

// check holds the whole history against the promises.
func (w *world) check() {
	for _, c := range w.calls {
		if c.ended == 0 {
			continue
		}
		if c.kind != kindSend && c.status.Conn != nil || c.received() {
			w.checkMatch(c)
		}
		if c.kind == kindRecv && !bytes.Equal(c.buf, zeros[:len(c.buf)]) {
			w.failf("buffer: written to after the call had returned: %v", c)
		}
	}
	var messages, withdrawn []*call
	for _, c := range w.calls {
		if c.kind == kindSend && c.err == nil {
			messages = append(messages, c)
		} else if c.kind == kindSend && !c.instant {
			withdrawn = append(withdrawn, c)
		}
	}
	for _, c := range w.calls {
		if c.ended != 0 && !w.allowed(c) {
			w.failf("errors: nothing explains the result %q of %v", errorText(c.err), c)
		}
		if c.kind == kindRecv || c.kind == kindHandled {
			w.checkOrder(c, messages, withdrawn)
		}
		w.counts.tally(c)
	}
	for _, m := range messages {
		w.checkFate(m)
	}
}

var zeros = make([]byte, maxSize)

func errorText(err error) string {
	if err == nil {
		return "nil"
	}
	return err.Error()
}

// checkMatch checks a call that names a message: it must be one that was sent
// there, and it must come once and whole.
func (w *world) checkMatch(c *call) {
	m := w.sent[c.status.Tag]
	if m == nil || !c.wants(m) || !m.began.before(c.ended) || c.status.Conn != m.end.peer.conn {
		w.failf("match: tag %#x was not sent to %v", c.status.Tag, c)
		return
	}
	if errors.Is(c.err, spindle.ErrTooLarge) {
		return // it stays queued
	}
	if c.kind == kindProbe {
		if c.status.Len != m.size {
			w.failf("whole: %v reports %d B of %v", c, c.status.Len, m)
		}
		if w.takenBefore(m, c.began) {
			w.failf("once: %v finds %v, which had been received", c, m)
		}
		return
	}
	if m.taker != nil {
		w.failf("once: %v went to %v and to %v", m, m.taker, c)
	}
	if m.taker = c; !c.received() {
		return
	}
	want := m.size
	if c.size >= 0 {
		want = min(want, c.size)
	}
	if c.garbled || c.status.Len != m.size || c.status.N != want || (c.err != nil) != (want < m.size) {
		w.failf("whole: %v got %d of %d B (garbled: %v, error: %v) of %v", c, c.status.N, c.status.Len, c.garbled, c.err, m)
	}
	if m.err != nil && !errors.Is(m.err, spindle.ErrPeerLost) {
		w.failf("no effect: %v was received although it returned %q", m, m.err)
	}
}

func (w *world) takenBefore(m *call, t tick) bool {
	return slices.ContainsFunc(w.calls, func(c *call) bool { return c.status.Tag == m.tag && c.received() && c.ended.before(t) })
}

// checkOrder looks for a message that r should have got instead of what it did.
func (w *world) checkOrder(r *call, messages, withdrawn []*call) {
	var got *call
	if r.status.Conn != nil {
		got = w.sent[r.status.Tag]
	}
	// A receive that is matched to a message is out of the queue until that is
	// withdrawn, and meanwhile others may pass it.
	distracted := slices.ContainsFunc(withdrawn, func(m *call) bool {
		return r.wants(m) && !m.gone.before(r.began) && (r.ended == 0 || m.began.before(r.ended))
	})
	// Until then it had no message.
	empty := r.waiting
	if got != nil {
		empty = got.began
	}
	for _, m := range messages {
		if m == got || !r.wants(m) {
			continue
		}
		t := m.taker
		// r was there before t could take m.
		senior := t != nil && r.kind == kindRecv && !distracted && (t.kind == kindRecv && r.precedes(t) || t.kind == kindHandled && r.precedes(m))
		earlier := got != nil && m.end == got.end && m.precedes(got)
		switch {
		case senior && (earlier || t.ended.before(empty)):
			w.failf("order: %v was passed over for %v, in favour of %v", r, m, t)
		case !earlier && !errors.Is(r.err, io.EOF) || !m.accepted() || m.end.link.lossy.before(r.ended):
		case t == nil && w.discarded(m, r.ended):
		case t == nil || !t.began.before(r.ended) || r.kind == kindHandled && t.kind == kindHandled && r.ended.before(t.ended):
			w.failf("order: %v ended with tag %#x and error %v, ahead of %v", r, r.status.Tag, r.err, m)
		}
	}
}

// discarded reports whether m may have been dropped by then because its receiver
// closed, or cannot be judged because the seed was cut short.
func (w *world) discarded(m *call, by tick) bool {
	return m.end.peer.closed.before(by) || w.drained == 0 && len(w.pending) != 0
}

// checkFate checks that an accepted message has been received, unless the history
// excuses it.
func (w *world) checkFate(m *call) {
	if !m.accepted() || w.drained == 0 {
		return
	}
	e := m.end
	// A message counts as matched once a handler waits for it, although a receive
	// may still come first.
	awaited := func(h *handler) bool { return h.wants(m) && h.began.before(m.ended) }
	if m.sync && m.taker != nil && !m.taker.began.before(m.ended) && !slices.ContainsFunc(e.peer.node.everHandled, awaited) {
		w.failf("sync: %v completed before %v began", m, m.taker)
	}
	if m.taker != nil && m.taker.received() || e.peer.closed.before(w.drained) {
		return
	}
	if m.ended.before(e.confirmed) {
		w.failf("confirmed: Flush or Close #%d returned nil, but this never arrived: %v", e.confirmed, m)
	} else if !e.link.lossy.before(w.drained) {
		w.failf("lost: %v", m)
	}
}

// allowed reports whether the history explains what a call returned.
func (w *world) allowed(c *call) bool {
	// ends are those whose state the call may report.
	ends := c.node.ends
	if c.end != nil {
		ends = []*end{c.end}
	} else if c.kind == kindRecv || c.kind == kindProbe {
		ends = slices.DeleteFunc(slices.Clone(ends), func(e *end) bool { return e.conn != c.status.Conn })
	}
	closedHere := c.node.closed.before(c.ended) || slices.ContainsFunc(ends, func(e *end) bool { return e.closed.before(c.ended) })
	closedThere := slices.ContainsFunc(ends, func(e *end) bool { return e.peer.closed.before(c.ended) })
	receives := c.kind == kindRecv || c.kind == kindProbe

	switch err := c.err; {
	case c.undone:
		return errors.Is(err, context.Canceled)
	case delivered(err):
		return c.end == nil || c.kind >= kindFlush || !c.end.shut.before(c.began)
	case errors.Is(err, spindle.ErrPeerLost):
		return slices.ContainsFunc(ends, func(e *end) bool { return e.link.shaky.before(c.ended) })
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		// A Shutdown may share the fate of an earlier one.
		return c.ctxErr != nil && errors.Is(err, c.ctxErr) || c.asked && c.kind == kindRecv ||
			c.kind >= kindFlush && slices.ContainsFunc(ends, func(e *end) bool { return e.closed != 0 && e.link.lossy.before(c.ended) })
	case errors.Is(err, spindle.ErrClosed):
		return closedHere || closedThere && !receives
	case errors.Is(err, io.EOF):
		return c.end != nil && closedThere && (receives || c.kind >= kindSuspend)
	case errors.Is(err, spindle.ErrWouldBlock):
		return c.instant
	case errors.Is(err, spindle.ErrTooLarge):
		m := w.sent[c.status.Tag]
		return c.size < 0 && m != nil && m.size > c.node.config.MaxAlloc
	}
	return false
}

// excuseStalledCloses dooms a link whose close cannot finish, because copies that
// it has accepted wait for a budget that nobody frees.
func (w *world) excuseStalledCloses() {
	for _, l := range w.links {
		for _, e := range l.ends {
			if e.closed != 0 && l.lossy == 0 && time.Since(e.closedAt) > closeTimeout/2 && !w.over(l) && e.backedUp() {
				w.logf("the close of %v is stalled by the peer's budget", e)
				l.doom(w.now())
			}
		}
	}
}

// checkEvents runs when every node is closed.
func (w *world) checkEvents() {
	for _, n := range w.nodes {
		for conn, events := range n.events {
			e := n.endOf(conn)
			if e == nil {
				w.failf("events: node %s has a connection that nobody asked for", n.name)
				continue
			}
			_, connected := events[0].(spindle.Connected)
			_, closed := events[len(events)-1].(spindle.Closed)
			_, lost := events[len(events)-1].(spindle.Lost)
			if len(events) != 2 || !connected || !closed && (!lost || e.link.shaky == 0) {
				w.failf("events: %v has %T, and of %d the last is %T", e, events[0], len(events), events[len(events)-1])
			}
			if lost {
				w.counts[countLosses]++
			}
		}
		for _, e := range n.ends {
			if _, alive := n.System().ProcessRegistry.GetLocal(e.conn.PID().Id); alive {
				w.failf("leak: the actor of %v has outlived its node", e)
			}
			if len(n.events[e.conn]) == 0 {
				w.failf("events: %v has none", e)
			}
		}
	}
	for _, l := range w.links {
		healed := l.ends[0].conn.Reconnects()
		if w.counts[countHealed] += healed; healed != 0 && (!l.heals || !l.struck) {
			w.failf("events: %v has healed, although nothing broke it or Reconnect is off", l.ends[0])
		}
	}
}
