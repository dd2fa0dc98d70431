package engine

import (
	"errors"
	"slices"

	"github.com/spindle-go/spindle/internal/wire"
)

// control is a frame that needs no credit.
type control struct {
	op     uint32
	arg    uint64
	length int    // in the payload of Pull and Buffer
	file   uint64 // in that of Buffer
}

// controls queues them while the link is full.
type controls struct {
	fifo[control]
	answers int // queued since it was last empty, other than withdrawals
	body    [wire.MaxSpaceName]byte
}

// maxAnswers, with the number of envelopes that fit the budget, bounds what a
// peer can make us queue without reading it.
const maxAnswers = 1 << 16

var errNotReading = errors.New("it sends requests and does not read the answers")

// control queues a frame. The caller, or else the driver, transmits.
func (c *Conn) control(f control) {
	if c.ended || c.finSent && c.ackSent {
		return
	}
	c.controls.push(f)
	if kind, _, _ := wire.ParseOp(f.op); kind != wire.Withdraw {
		c.controls.answers++
	}
	c.wantTurn()
}

// remove drops the frames of those kinds.
func (q *controls) remove(kinds ...wire.Kind) {
	q.fifo = fifo[control]{items: slices.DeleteFunc(q.all(), func(f control) bool { return slices.Contains(kinds, wire.Kind(f.op)) })}
}

func (c *Conn) checkAnswers() error {
	if min(c.controls.answers, c.controls.len()) > maxAnswers+c.e.opts.ConnBudget/envelopeCharge {
		return errNotReading
	}
	return nil
}

// putControls reports whether every control frame has gone.
func (c *Conn) putControls() bool {
	const keepFrames = 64
	q := &c.controls
	for ; q.len() != 0; q.pop() {
		f, body := *q.first(), q.body[:0]
		switch kind, _, space := wire.ParseOp(f.op); kind {
		case wire.Pull:
			body = wire.AppendLength(body, f.length)
		case wire.Buffer:
			body = wire.AppendAnnounce(body, f.file, f.length)
		case wire.Space:
			if l := c.outLanes[space]; l != nil { // a peer may answer what it has not seen
				body = append(body, l.space.name...)
			}
		}
		if !c.put(f.op, f.arg, body) {
			return false
		}
	}
	q.answers = 0
	if cap(q.items) > keepFrames {
		q.fifo = fifo[control]{}
	}
	return true
}
