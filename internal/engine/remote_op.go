package engine

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle/internal/combine"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/wire"
)

// flushKind is that of an operation which only waits for those before it.
const flushKind wire.Kind = 0

// windowOp is one operation on a RemoteWindow. It goes in pieces, each by a frame
// or by the link's hardware.
type windowOp struct {
	w       *RemoteWindow
	r       *Request // nil if nobody waits for it
	kind    wire.Kind
	rule    combine.Rule
	off     int64
	length  int
	in, out []byte   // what it sends, and where what it fetches goes
	dev     *transit // in the place of either
	direct  bool     // the copier is moving a piece of it
	posted  bool
	kept    bool // its caller recycles it

	operands [16]byte // in and out of an operation on one word
	fetched  [8]byte
	result   *uint64

	begun, byFrames  bool // the latter once the hardware has failed to take it
	issued, answered int  // bytes
	flying           int  // pieces
	err              error
	fence            uint64 // its number among the posted writes

	node, fenceNode node[windowOp]
}

var windowOps = sync.Pool{New: func() any { return new(windowOp) }}

func (w *RemoteWindow) newOp(kind wire.Kind, off int64, in, out []byte) *windowOp {
	w.mustBeMade()
	op := windowOps.Get().(*windowOp)
	op.w, op.kind, op.off, op.in, op.out, op.length = w, kind, off, in, out, max(len(in), len(out))
	return op
}

func (op *windowOp) recycle() {
	*op = windowOp{}
	windowOps.Put(op)
}

func (w *RemoteWindow) newPut(off int64, data []byte) *windowOp {
	return w.newOp(wire.Put, off, data, nil)
}

func (w *RemoteWindow) newGet(off int64, buf []byte) *windowOp {
	return w.newOp(wire.Get, off, nil, buf)
}

func (w *RemoteWindow) newAtomic(kind AtomicKind, off int64, operand, compare uint64) *windowOp {
	op := w.newOp(wire.FetchCombine, off, nil, nil)
	op.rule, op.length, op.in, op.out = combine.Rule{Op: combine.Sum, Type: combine.Uint64}, 8, op.operands[:0], op.fetched[:]
	switch kind {
	case Swap:
		op.rule.Op = combine.Replace
	case CompareSwap:
		op.kind, op.rule, op.in = wire.CompareSwap, combine.Rule{}, binary.LittleEndian.AppendUint64(op.in, compare)
	}
	op.in = binary.LittleEndian.AppendUint64(op.in, operand)
	return op
}

// Combination is an operation that combines Values into elements.
type Combination struct {
	Rule        combine.Rule
	Offset      int64
	Values, Old []byte
	Fetch       bool
}

func (w *RemoteWindow) newCombine(c Combination) *windowOp {
	op := w.newOp(wire.Combine, c.Offset, c.Values, nil)
	if op.rule = c.Rule; c.Fetch {
		op.kind, op.out = wire.FetchCombine, c.Old
	}
	if err := c.Rule.Check(); err != nil {
		op.err = fmt.Errorf("spindle: accumulate: %w", err)
	} else if size := c.Rule.Type.Size(); c.Fetch && len(c.Old) != len(c.Values) {
		op.err = fmt.Errorf("spindle: accumulate: %d values, and room for %d old ones", len(c.Values)/size, len(c.Old)/size)
	}
	return op
}

// Combine changes elements, each atomically.
func (w *RemoteWindow) Combine(ctx context.Context, c Combination) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.newCombine(c).call(ctx)
}

// PostCombine starts a Combine.
func (w *RemoteWindow) PostCombine(c Combination) *Request { return w.newCombine(c).post() }

// PostPut starts a Put.
func (w *RemoteWindow) PostPut(off int64, data []byte) *Request { return w.newPut(off, data).post() }

// PostGet starts a Get.
func (w *RemoteWindow) PostGet(off int64, buf []byte) *Request { return w.newGet(off, buf).post() }

// PostAtomic starts an Atomic, which leaves what the word was in *was.
func (w *RemoteWindow) PostAtomic(kind AtomicKind, off int64, operand, compare uint64, was *uint64) *Request {
	op := w.newAtomic(kind, off, operand, compare)
	op.result = was
	return op.post()
}

func (op *windowOp) call(ctx context.Context) error {
	r, queued := op.start()
	if queued {
		r.e.calls++
		_, err := r.result(ctx)
		return err
	}
	err := r.err
	r.Release()
	return err
}

func (op *windowOp) post() *Request {
	op.posted = true
	r, queued := op.start()
	if queued {
		r.e.unlock()
	}
	return r
}

// start completes op or queues it. In the latter case it returns with mu held.
func (op *windowOp) start() (r *Request, queued bool) {
	w := op.w
	c := w.c
	r = newRequest(kindAccess, c.main.space, c.main, nil)
	r.op, op.r, r.status = op, r, Status{Lane: c.main, Len: op.length}
	if r.dev = op.dev; r.dev != nil {
		r.dev.r = r
	}
	if op.err == nil && op.kind != wire.Attach && op.kind != flushKind {
		right, element := demands(op.kind, op.rule)
		op.err = op.refusal(w.bounds.judge(right, op.off, op.length, element))
		if op.err == nil && w.observed.Load() {
			op.reportAccess()
		}
	}
	for tried := false; op.err == nil; tried = true {
		var done bool
		if done, op.err = op.tryMapped(w.view.Load()); done {
			break
		}
		c.e.lock()
		// The view may have been set just now. Then later operations would use it.
		if v := w.view.Load(); v == nil || tried || op.kind == flushKind {
			op.submit()
			return r, true
		}
		c.e.mu.Unlock()
	}
	op.complete()
	return r, false
}

func (op *windowOp) submit() {
	w := op.w
	c := w.c
	if w.token != nil {
		c.e.heat(c)
		c.receive(false) // a Revoke may be waiting
	}
	switch {
	case op.kind == flushKind && w.pending.Load() == 0:
		op.complete()
	case op.kind != flushKind && c.sendErr != nil:
		op.err = c.sendErr
		op.complete()
	case op.kind != flushKind && w.closed:
		op.err = fmt.Errorf("%w: RemoteWindow.Close was called, or %q has closed it", errs.ErrWindowClosed, c.peer)
		op.complete()
	default:
		if op.r != nil {
			op.r.activate(Match{})
		}
		c.want()
		c.enqueue(op)
		c.transmit()
	}
}

// complete ends an operation that is in no queue.
func (op *windowOp) complete() {
	r, err := op.r, op.err
	if err == nil && op.result != nil {
		*op.result = binary.LittleEndian.Uint64(op.fetched[:])
	}
	if err != nil && op.posted && r != nil {
		failure := err
		op.w.failure.CompareAndSwap(nil, &failure)
	}
	if !op.kept {
		op.recycle()
	}
	if r != nil {
		if r.op = nil; err == nil {
			r.status.N = r.status.Len
		}
		r.complete(err)
	}
}

// refusal returns the error for a verdict, whichever side has reached it.
func (op *windowOp) refusal(v wire.Verdict) error {
	w := op.w
	switch right, element := demands(op.kind, op.rule); v {
	case wire.Done:
		return nil
	case wire.BadKey:
		return fmt.Errorf("%w: %q never made it, or has closed it", errs.ErrBadKey, w.c.peer)
	case wire.WindowClosed:
		return fmt.Errorf("%w: %q has closed it", errs.ErrWindowClosed, w.c.peer)
	case wire.NoRight:
		names := [...]string{1: "AccessRead", 2: "AccessWrite", 4: "AccessAtomic"}
		return fmt.Errorf("%w: %q has not given %s", errs.ErrNoRight, w.c.peer, names[right])
	case wire.OutOfRange:
		return fmt.Errorf("%w: %d bytes at offset %d of a %d-byte window at %q", errs.ErrOutOfRange, op.length, op.off, w.bounds.size, w.c.peer)
	case wire.Misaligned:
		return fmt.Errorf("%w: offset %d is no multiple of %d", errs.ErrMisaligned, op.off, element)
	case wire.ConnClosing:
		return fmt.Errorf("%w: %q has closed the connection", errs.ErrClosed, w.c.peer)
	}
	return fmt.Errorf("spindle: %q has refused an operation on its window, with reason %d", w.c.peer, v)
}
