package engine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/combine"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// This file does the operations that come as frames. Each has one Outcome, and
// those leave in order.

// answer is a frame that waits to be sent. Unlike a control frame it may follow
// our Pause, since the peer holds back its own until it has all answers.
type answer struct {
	op      uint32
	verdict wire.Verdict // or the id, in Copied

	// The payload is one of these. That of a Get is read only when it leaves, so
	// that a peer which does not read cannot make us hold copies.
	window     *Window
	mem        []byte
	fetched    *buffer
	attachment *attachment
	served     *served
}

var outcomeOp = wire.Op(wire.Outcome, 0, 0)

func outcome(v wire.Verdict) answer { return answer{op: outcomeOp, verdict: v} }

// answers is the queue of them.
type answers struct {
	queue             fifo[answer]
	outcomes, fetched int // of those in the queue
}

func (q *answers) count(op uint32, n int) {
	switch wire.Kind(op) {
	case wire.Outcome:
		q.outcomes += n
	case wire.Fetched:
		q.fetched += n
	}
}

// answer queues a frame. The caller, or else the driver, transmits.
func (c *Conn) answer(a answer) {
	if c.ended || c.finSent && c.ackSent {
		return
	}
	c.answers.count(a.op, 1)
	c.answers.queue.push(a)
	c.wantTurn()
}

func (c *Conn) putAnswers() {
	for q := &c.answers; q.queue.len() != 0; {
		a := q.queue.first()
		verdict, body := a.verdict, []byte(nil)
		switch {
		case a.attachment != nil && a.attachment.registering, a.served != nil && a.served.copying:
			return
		case a.served != nil:
			verdict, body = a.served.verdict, a.served.body
		case a.attachment != nil:
			verdict, body = a.attachment.verdict, a.attachment.body
		case a.fetched != nil:
			body = a.fetched.bytes
		case a.window != nil && a.window.closed:
			verdict = wire.WindowClosed
		default:
			body = raceRead(a.mem)
		}
		if !c.put(a.op, uint64(verdict), body) {
			return
		}
		q.count(a.op, -1)
		a.fetched.release()
		a.served.release()
		q.queue.pop()
		c.progress++
	}
}

// acceptOperation takes a frame of the kinds from Attach to CompareSwap.
func (c *Conn) acceptOperation(f *plugins.Frame) error {
	kind, flags, handle := wire.ParseOp(f.Op)
	if c.finSeen {
		return errAfterFin
	}
	if c.answers.outcomes == wire.MaxUnanswered {
		return errNotReading
	}
	var (
		a   answer
		err error
	)
	switch at := c.attachments[handle]; {
	case kind == wire.Detach:
		at.end()
		a = outcome(wire.Done)
	case c.closing:
		a = outcome(wire.ConnClosing)
	case kind == wire.Attach:
		a = c.acceptAttach(handle, f.Data)
	case at == nil || at.window.closed:
		a = outcome(wire.WindowClosed)
	default:
		a, err = at.window.serve(c, kind, combine.Unpack(uint8(flags)), int64(f.Arg), f.Data)
	}
	if err == nil {
		c.answer(a)
	}
	return err
}

func (w *Window) serve(c *Conn, kind wire.Kind, rule combine.Rule, off int64, data []byte) (a answer, err error) {
	n := len(data)
	switch kind {
	case wire.Get:
		if n, err = wire.ParseLength(data); err == nil && n > wire.MaxPiece {
			err = fmt.Errorf("a get of %d bytes in one piece", n)
		}
	case wire.CompareSwap:
		if n = 8; len(data) != 16 {
			err = errors.New("a malformed compare-and-swap")
		}
	case wire.Combine, wire.FetchCombine:
		if err = rule.Check(); err == nil && (n > wire.MaxCombined || n%rule.Type.Size() != 0) {
			err = fmt.Errorf("%d bytes of values to combine", n)
		}
	}
	if err != nil {
		return a, err
	}
	right, element := demands(kind, rule)
	if a = outcome(w.bounds.judge(right, off, n, element)); a.verdict != wire.Done {
		return a, nil
	}

	switch {
	case !w.onDevice():
	case n == 0:
		return a, nil
	case kind == wire.Put:
		return c.serveOnDevice(w, off, data, n)
	default: // a Get, since there is no right to more
		return c.serveOnDevice(w, off, nil, n)
	}

	switch mem := w.mem[off:][:n]; kind {
	case wire.Put:
		raceWrite(mem, data)
	case wire.Get:
		a.window, a.mem = w, mem
	case wire.Combine:
		rule.Apply(mem, data, nil)
	case wire.FetchCombine:
		a.fetched = newBuffer(n)
		rule.Apply(mem, data, a.fetched.bytes)
	default:
		order := binary.LittleEndian
		a.fetched = newBuffer(n)
		order.PutUint64(a.fetched.bytes, combine.CompareSwap(combine.Word(mem), order.Uint64(data), order.Uint64(data[8:])))
	}
	return a, nil
}

// demands returns the right that an operation needs, and the size of its elements.
func demands(kind wire.Kind, rule combine.Rule) (right plugins.Rights, element int) {
	switch kind {
	case wire.Put:
		return plugins.MayWrite, 1
	case wire.Get:
		return plugins.MayRead, 1
	case wire.CompareSwap:
		return plugins.MayAtomic, 8
	}
	return plugins.MayAtomic, rule.Type.Size()
}
