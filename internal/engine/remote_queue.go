package engine

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/combine"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// access is a connection's operations on the peer's windows. They are issued and
// complete in order. Frames and the hardware would overtake each other, so all
// the pieces that are under way at one time go the same way.
type access struct {
	remotes remotes
	issued  list[windowOp] // wholly
	waiting list[windowOp] // the first may have begun
	flying  int            // pieces
	onCard  bool           // which are the hardware's
	more    bool           // the last turn was too short for what could be issued

	unmapping int // jobs that close a window's handle
}

// accessTurnBytes is how much is issued before messages have their turn.
const accessTurnBytes = 256 << 10

// oldest returns the operation that the next answer is for, or nil. Any before it
// wait for a GPU.
func (a *access) oldest() *windowOp {
	for n := a.issued.head; n != nil; n = n.next {
		if n.value.flying != 0 {
			return n.value
		}
	}
	return a.waiting.first()
}

// underWay reports whether an operation has begun and not completed, or a handle is
// being closed. a may be nil.
func (a *access) underWay() bool {
	return a != nil && (a.flying != 0 || a.issued.len != 0 || a.unmapping != 0 || a.waiting.len != 0 && a.waiting.first().begun)
}

// enqueue adds op. The caller, or else the driver, transmits.
func (c *Conn) enqueue(op *windowOp) {
	w := op.w
	if v := w.view.Swap(nil); v != nil {
		w.spare = v
	}
	w.pending.Add(1)
	c.access.waiting.push(&op.node, op)
	if op.posted && op.kind != wire.Get {
		c.lastFence++
		op.fence = c.lastFence
		c.fences.push(&op.fenceNode, op)
	}
	c.wantTurn()
}

// liftFence lets the messages go that were sent after op.
func (c *Conn) liftFence(op *windowOp) {
	if op.fenceNode.listed() {
		op.fenceNode.remove()
		c.unblock()
	}
}

// putOperations issues what it can.
func (c *Conn) putOperations() {
	a := c.access
	a.more = false
	for bytes := 0; a.waiting.len != 0; {
		op := a.waiting.first()
		switch {
		case op.kind == flushKind || op.err != nil || op.begun && op.issued == op.length:
		case a.flying == wire.MaxUnanswered || c.pausing && !op.begun || op.kind == wire.Detach && a.unmapping != 0:
			return
		case bytes >= accessTurnBytes:
			a.more = true
			return
		case !c.extended:
			op.err = fmt.Errorf("spindle: %q is of a release without windows: %w", c.peer, errors.ErrUnsupported)
		case op.goesDirect():
			op.issueDirect()
			return
		case op.w.spare != nil && !op.begun && op.length <= accessTurnBytes && a.flying != 0:
			return
		case op.w.spare != nil && !op.begun && op.length <= accessTurnBytes && op.catchUp():
			op.begun, bytes = true, bytes+op.length // it may have to wait behind one for a GPU
		default:
			n, ok := c.issuePiece(op)
			if !ok {
				return
			}
			c.progress++
			a.flying++
			op.begun, op.flying, op.issued, bytes = true, op.flying+1, op.issued+n, bytes+n
			if op.issued < op.length {
				continue
			}
			if !a.onCard && !op.w.onDevice {
				c.liftFence(op) // the link keeps the order from here
			}
		}
		op.node.remove()
		a.issued.push(&op.node, op)
		c.settleOperations()
	}
}

// catchUp does a queued operation through a mapping that waits for the queue to
// empty, which under a steady load it otherwise never would.
func (op *windowOp) catchUp() (done bool) {
	done, op.err = op.tryMapped(op.w.spare)
	return done
}

// pieceAt returns the length of op's piece that starts at byte from.
func (c *Conn) pieceAt(op *windowOp, from int, onCard bool) int {
	limit := wire.MaxCombined
	if onCard {
		limit = c.card.limits.MaxBytes
	} else if op.kind == wire.Put || op.kind == wire.Get {
		limit = wire.MaxPiece
	}
	return min(op.length-from, limit)
}

func (c *Conn) issuePiece(op *windowOp) (n int, ok bool) {
	a := c.access
	if job, can := c.cardJob(op); can {
		if a.flying != 0 && !a.onCard {
			return 0, false
		}
		var err error
		if n = c.pieceAt(op, op.issued, true); op.dev != nil {
			err = c.card.postDevice(job, memoryOf(op.dev.Buffer, op.issued, n), false)
		} else {
			err = c.card.post(job, false)
		}
		if err == nil {
			a.onCard = true
			return n, true
		}
		if errors.Is(err, plugins.ErrBusy) {
			return 0, false
		}
		op.byFrames = true
	}
	if a.flying != 0 && a.onCard {
		return 0, false
	}
	n = c.pieceAt(op, op.issued, false)
	body := op.in
	switch {
	case op.kind == wire.Get:
		body = wire.AppendLength(c.controls.body[:0], n)
	case op.dev != nil:
		if body = op.stagedPiece(n); body == nil {
			return 0, false
		}
	case op.kind == wire.Put || op.kind == wire.Combine || op.kind == wire.FetchCombine:
		body = body[op.issued:][:n]
	}
	if !c.put(wire.Op(op.kind, wire.Flags(op.rule.Pack()), op.w.handle), uint64(op.off)+uint64(op.issued), body) {
		return 0, false
	}
	if op.dev != nil {
		op.byFrames = true // its chunks follow each other without a gap
		if op.kind == wire.Put {
			op.dev.consume(c, n)
		}
	}
	a.onCard = false
	return n, true
}

// cardJob returns op's next piece as the hardware takes it, if it can.
func (c *Conn) cardJob(op *windowOp) (job plugins.Operation, can bool) {
	w, order := op.w, binary.LittleEndian
	if right, _ := demands(op.kind, op.rule); w.cardRights&right == 0 || op.length == 0 || op.byFrames {
		return job, false
	}
	job = plugins.Operation{Token: w.token, Offset: op.off + int64(op.issued), Local: op.out}
	switch n := c.pieceAt(op, op.issued, true); {
	case op.dev != nil && op.kind == wire.Put:
		job.Kind = plugins.Write
	case op.dev != nil:
		job.Kind = plugins.Read
	case op.kind == wire.Put:
		job.Kind, job.Local = plugins.Write, op.in[op.issued:][:n]
	case op.kind == wire.Get:
		job.Kind, job.Local = plugins.Read, op.out[op.issued:][:n]
	case op.kind == wire.CompareSwap:
		job.Kind, job.Compare, job.Operand = plugins.CompareSwap, order.Uint64(op.in), order.Uint64(op.in[8:])
	case op.kind == wire.FetchCombine && op.length == 8 && op.rule == combine.Rule{Op: combine.Sum, Type: combine.Uint64}:
		job.Kind, job.Operand = plugins.FetchAdd, order.Uint64(op.in)
	}
	return job, job.Kind != 0
}

func (c *Conn) acceptOutcome(verdict wire.Verdict, body []byte) error {
	a := c.access
	if a == nil || a.flying == 0 || a.onCard {
		return errors.New("the outcome of no operation")
	}
	op := a.oldest()
	n, fetches := c.pieceAt(op, op.answered, false), 0
	if op.kind == wire.Get || op.kind == wire.FetchCombine || op.kind == wire.CompareSwap {
		fetches = n
	}
	switch {
	case verdict == wire.DeviceFailed && op.err == nil && op.kind != wire.Attach:
		op.err = fmt.Errorf("spindle: %q could not copy its window's GPU memory: %q", c.peer, body[:min(len(body), wire.MaxCause)])
	case verdict != wire.Done:
		if op.err == nil {
			op.err = op.refusal(verdict)
		}
		if op.kind == wire.Attach {
			op.w.dropRoute()
		}
	case op.kind == wire.Attach:
		if err := op.w.acceptAttached(body); err != nil {
			return err
		}
	case len(body) != fetches:
		return fmt.Errorf("an operation has fetched %d bytes, not %d", len(body), fetches)
	case op.out != nil:
		copy(op.out[op.answered:], body)
	case op.dev != nil && op.err == nil:
		op.dev.store(c, op.answered, op.length, body)
	}
	c.pieceDone()
	c.wantTurn()
	return nil
}

// pieceDone is called when the oldest piece has been answered, or has completed.
func (c *Conn) pieceDone() {
	a := c.access
	op := a.oldest()
	op.answered += c.pieceAt(op, op.answered, a.onCard)
	op.flying--
	a.flying--
	c.progress++
	c.settleOperations()
}

// settleOperations completes those whose turn it is.
func (c *Conn) settleOperations() {
	for a := c.access; a.issued.len != 0 && a.issued.first().flying == 0 && !a.issued.first().dev.busy(); {
		c.finishOperation(a.issued.first())
	}
}

// finishOperation takes op out of the queues, and completes it.
func (c *Conn) finishOperation(op *windowOp) {
	w, rs := op.w, &c.access.remotes
	op.node.remove()
	c.liftFence(op)
	if op.kind == wire.Detach {
		rs.byHandle[w.handle], rs.free = nil, append(rs.free, w.handle)
	}
	// Flush looks at pending without mu, so the failure and the view come first.
	last := w.pending.Load() == 1
	if last && w.spare != nil {
		w.view.Store(w.spare)
		w.spare = nil
	}
	op.complete()
	w.pending.Add(-1)
}

// cancel takes back an operation that has changed nothing, and reports whether it
// could. The caller completes its request.
func (op *windowOp) cancel() bool {
	c := op.w.c
	harmless := op.kind == wire.Attach || op.kind == wire.Get && !op.direct && (op.flying == 0 || !c.access.onCard)
	if op.begun && !harmless {
		return false
	}
	op.r.op, op.r, op.out, op.result = nil, nil, nil, nil
	if op.begun {
		op.err = errAbandoned // its answers are still to come
	} else {
		c.finishOperation(op)
	}
	c.transmit()
	return true
}

var errAbandoned = errors.New("nobody waits for it")

// failOperations ends those that have not begun, or all once the link has gone.
// It spares the posted writes that an accepted message waits behind.
func (c *Conn) failOperations() {
	a := c.access
	if a == nil {
		return
	}
	var spared uint64
	if newest := c.copies.tail; newest != nil {
		spared = newest.value.fence
	}
	for _, l := range [...]*list[windowOp]{&a.issued, &a.waiting} {
		for n := l.head; n != nil; {
			op := n.value
			n = n.next
			if c.ended && op.dev.busy() {
				return // its last job comes here again, and no Flush may end before
			}
			if op.kind == flushKind {
				if c.ended {
					c.finishOperation(op)
				}
			} else if c.ended || !op.begun && (op.fence == 0 || op.fence > spared) {
				op.err = c.sendErr
				c.finishOperation(op)
			}
		}
	}
	if c.ended {
		a.flying = 0
	}
}
