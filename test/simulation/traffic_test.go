package simulation

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/spindle-go/spindle"
)

// anyEnd prefers a connection that is open, but ended ones are called too.
func (w *world) anyEnd() *end {
	l := pick(w, w.links...)
	for tries := 0; tries < 3 && !l.open(); tries++ {
		l = pick(w, w.links...)
	}
	return pick(w, l.ends[:]...)
}

func (w *world) anySize(e *end) int {
	switch n := w.rand.IntN(100); {
	case n < 35:
		return w.rand.IntN(48)
	case n < 55:
		return e.node.eager - 1 + w.rand.IntN(3)
	case n < 94:
		return w.rand.IntN(4 << 10)
	case n < 99:
		return w.rand.IntN(48 << 10)
	}
	return w.rand.IntN(maxSize)
}

func (w *world) anyMatch() spindle.Match {
	class := spindle.Tag(w.rand.IntN(w.mood.classes))
	switch n := w.rand.IntN(100); {
	case n < 30:
		return spindle.AnyTag
	case n < 65:
		return spindle.Match{Tag: class, Ignore: ^classMask}
	case n < 90:
		return spindle.Match{Tag: class, Ignore: ^spindle.Tag(w.rand.IntN(16))}
	}
	// A whole tag: that of a recent message, or of one to come.
	return spindle.Match{Tag: (w.lastID+2-spindle.Tag(w.rand.IntN(6)))<<idShift | class}
}

func (w *world) stepSend() {
	e := w.anyEnd()
	w.send(e, pick(w, w.spaces...), w.anySize(e), w.rand.IntN(sendStyles))
}

// The styles below postStyles neither wait for a match nor need a goroutine.
const (
	postStyles = 4
	sendStyles = 11
)

func (w *world) send(e *end, space string, size, style int) *call {
	w.lastID++
	tag := w.lastID<<idShift | spindle.Tag(w.rand.IntN(w.mood.classes))
	data := bytes.Clone(payload(tag, size))
	cut := w.rand.IntN(size + 1)
	parts := [][]byte{data[:cut], nil, data[cut:]}
	c, conn := &call{kind: kindSend, end: e, space: space, tag: tag, size: size, buf: data}, e.in(space)
	switch style {
	case 0, 1:
		c.name = "PostSend"
		w.post(c, func() *spindle.Request { return conn.PostSend(tag, data) })
	case 2:
		c.name = "PostSendParts"
		w.post(c, func() *spindle.Request { return conn.PostSendParts(tag, parts...) })
	case 3, 4:
		c.name = "TrySend"
		w.instantly(c, func() (spindle.Status, error) { return spindle.Status{}, conn.TrySend(tag, data) })
	case 5:
		c.name, c.sync = "PostSendSync", true
		w.post(c, func() *spindle.Request { return conn.PostSendSync(tag, data) })
	case 6:
		c.name, c.sync = "SendSync", true
		w.block(w.impatient(c), func(ctx context.Context) outcome { return outcome{err: conn.SendSync(ctx, tag, data)} })
	case 7:
		c.name = "SendParts"
		w.block(w.impatient(c), func(ctx context.Context) outcome { return outcome{err: conn.SendParts(ctx, tag, parts...)} })
	default:
		c.name = "Send"
		w.block(w.impatient(c), func(ctx context.Context) outcome { return outcome{err: conn.Send(ctx, tag, data)} })
	}
	return c
}

// stepFlood outruns a lane's credit, and often a tight budget or its envelopes.
func (w *world) stepFlood() {
	e, space := w.anyEnd(), pick(w, w.spaces...)
	size := pick(w, 2<<10, 12<<10, 24<<10)
	for range min(150, (maxSize+tightBudget/2)/size) {
		w.send(e, space, size-w.rand.IntN(64), w.rand.IntN(postStyles))
	}
}

// stepWithdraw takes a message back while the peer may be matching it.
func (w *world) stepWithdraw() {
	e := w.anyEnd()
	c := w.send(e, pick(w, w.spaces...), e.node.eager+w.rand.IntN(2<<10), pick(w, 0, 2, 5))
	if w.chance(50) {
		w.sleep(pick(w, 0, 50*time.Microsecond, time.Millisecond))
	}
	w.cancelCall(c)
}

// receiver is what a connection and a space have in common.
type receiver interface {
	Recv(context.Context, spindle.Match, []byte) (spindle.Status, error)
	RecvMessage(context.Context, spindle.Match) (spindle.Message, error)
	PostRecv(spindle.Match, []byte) *spindle.Request
	Probe(context.Context, spindle.Match) (spindle.Status, error)
	TryProbe(spindle.Match) (spindle.Status, error)
}

func (w *world) anyReceiver(kind kind) (*call, receiver) {
	e := w.anyEnd()
	c := &call{kind: kind, node: e.node, space: pick(w, w.spaces...), match: w.anyMatch()}
	switch {
	case w.chance(60):
		c.end = e
		return c, e.in(c.space)
	case c.space == "":
		return c, e.node.Node
	}
	return c, e.node.Space(c.space)
}

func (w *world) stepReceive() {
	c, from := w.anyReceiver(kindRecv)
	if w.chance(25) {
		w.recvMessage(w.impatient(c), from)
		return
	}
	c.size = pick(w, 0, w.rand.IntN(2<<10), 4<<10, 4<<10, 4<<10, 17<<10)
	if w.chance(50) {
		w.postRecv(c, from)
		return
	}
	c.name, c.buf = "Recv", make([]byte, c.size)
	w.block(w.impatient(c), func(ctx context.Context) outcome {
		st, err := from.Recv(ctx, c.match, c.buf)
		return outcome{status: st, err: err}
	})
}

func (w *world) postRecv(c *call, from receiver) {
	c.name, c.buf = "PostRecv", make([]byte, c.size)
	w.post(c, func() *spindle.Request { return from.PostRecv(c.match, c.buf) })
}

func (w *world) recvMessage(c *call, from receiver) {
	c.name, c.size = "RecvMessage", -1
	w.block(c, func(ctx context.Context) outcome {
		m, err := from.RecvMessage(ctx, c.match)
		return outcomeOf(m, err)
	})
}

func outcomeOf(m spindle.Message, err error) outcome {
	n := len(m.Data)
	return outcome{status: spindle.Status{Conn: m.Conn, Tag: m.Tag, N: n, Len: n}, err: err, garbled: !intact(m.Tag, m.Data)}
}

func (w *world) stepProbe() {
	c, from := w.anyReceiver(kindProbe)
	if w.chance(50) {
		c.name = "TryProbe"
		w.instantly(c, func() (spindle.Status, error) { return from.TryProbe(c.match) })
		return
	}
	c.name = "Probe"
	w.block(w.impatient(c), func(ctx context.Context) outcome {
		st, err := from.Probe(ctx, c.match)
		return outcome{status: st, err: err}
	})
}

func (w *world) stepFlush() { w.flush(w.impatient(&call{end: w.anyEnd()})) }

func (w *world) flush(c *call) {
	c.kind, c.name = kindFlush, "Flush"
	w.block(c, func(ctx context.Context) outcome { return outcome{err: c.end.conn.Flush(ctx)} })
}

func (w *world) stepCancel() {
	// Recent calls are the ones whose outcome is still open.
	if n := len(w.pending); n != 0 {
		w.cancelCall(pick(w, w.pending[max(0, n-pick(w, 3, n)):]...))
	}
}

// handler is one that has been added. Each run is entered as a copy of call.
type handler struct {
	call
	remove func()
}

func (w *world) stepHandler() {
	n := pick(w, w.nodes...)
	if len(n.handlers) != 0 && w.chance(50) {
		i := w.rand.IntN(len(n.handlers))
		w.logf("handler #%d is removed", n.handlers[i].began)
		n.handlers[i].remove()
		n.handlers = slices.Delete(n.handlers, i, i+1)
		return
	}
	if n.config.MaxAlloc < maxSize {
		return // a large message would end its connection
	}
	h := &handler{call: call{kind: kindHandled, name: "Handle", node: n, space: pick(w, w.spaces...), match: w.anyMatch(), size: -1, began: w.now()}}
	replies, replySize := w.chance(60), pick(w, 8, 3<<10)
	w.logf("%v, replying: %v", &h.call, replies)
	n.handlers, n.everHandled = append(n.handlers, h), append(n.everHandled, h)
	h.remove = n.Space(h.space).Handle(h.match, func(m spindle.Message) {
		run, ended, o := h.call, w.now(), outcomeOf(m, nil)
		w.report(func() {
			w.calls = append(w.calls, &run)
			w.finish(&run, ended, o)
		})
		if replies && m.Tag&replyBit == 0 {
			w.reply(h, m, replySize)
		}
	})
}

// reply runs in a handler.
func (w *world) reply(h *handler, m spindle.Message, size int) {
	c := &call{kind: kindSend, name: "Reply", node: h.node, space: h.space, tag: m.Tag | replyBit, size: size}
	c.buf, c.began = bytes.Clone(payload(c.tag, size)), w.now()
	err := m.Reply(c.tag, c.buf)
	ended := w.now()
	clear(c.buf)
	w.report(func() {
		if c.end = h.node.endOf(m.Conn); c.end != nil { // else the handler's run is at fault
			w.enter(c)
			w.finish(c, ended, outcome{err: err})
		}
	})
}
