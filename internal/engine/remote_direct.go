package engine

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/spindle-go/spindle/internal/combine"
	"github.com/spindle-go/spindle/internal/cpu"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// This file is the fast path of one-sided access: a window that is mapped here,
// reached without a lock. Whatever is wrong or unusual falls through to an
// operation, which finds out why.

// mapped leaves a nil window to the slow path too.
func (w *RemoteWindow) mapped() *shared.View {
	if w == nil {
		return nil
	}
	return w.view.Load()
}

// Put writes data at off.
func (w *RemoteWindow) Put(ctx context.Context, off int64, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if v := w.mapped(); v != nil && !w.observed.Load() && w.bounds.allows(plugins.MayWrite, off, len(data)) && v.Enter() {
		if len(data) == 8 { // a flag or a counter, for which the call would be most of the work
			*(*[8]byte)(v.Data[off:]) = [8]byte(data)
		} else {
			cpu.Copy(v.Data[off:], data)
		}
		return leave(v)
	}
	return w.newPut(off, data).call(ctx)
}

// Get fills buf from off.
func (w *RemoteWindow) Get(ctx context.Context, off int64, buf []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if v := w.mapped(); v != nil && !w.observed.Load() && w.bounds.allows(plugins.MayRead, off, len(buf)) {
		if cpu.Copy(buf, v.Data[off:][:len(buf)]); v.Live() {
			return nil
		}
	}
	return w.newGet(off, buf).call(ctx)
}

// AtomicKind is an operation on one word.
type AtomicKind uint8

// The kinds.
const (
	FetchAdd AtomicKind = iota
	Swap
	CompareSwap
)

// Atomic changes the word at off, and returns what it was.
func (w *RemoteWindow) Atomic(ctx context.Context, kind AtomicKind, off int64, operand, compare uint64) (was uint64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if v := w.mapped(); v != nil && !w.observed.Load() && w.bounds.allows(plugins.MayAtomic, off, 8) && off&7 == 0 && v.Enter() {
		switch word := combine.Word(v.Data[off:]); kind {
		case FetchAdd:
			was = word.Add(operand) - operand
		case Swap:
			was = word.Swap(operand)
		default:
			was = combine.CompareSwap(word, compare, operand)
		}
		return was, leave(v)
	}
	op := w.newAtomic(kind, off, operand, compare)
	op.kept = true
	if err = op.call(ctx); err == nil {
		was = binary.LittleEndian.Uint64(op.fetched[:])
	}
	op.recycle()
	return was, err
}

var errOvertaken = fmt.Errorf("%w: that happened during an operation of over a second, which may have been done in part", errs.ErrWindowClosed)

func leave(v *shared.View) error {
	if v.Leave() {
		return nil
	}
	return errOvertaken
}

// tryMapped does op, which has been checked, through v if it can.
func (op *windowOp) tryMapped(v *shared.View) (done bool, err error) {
	switch {
	case v == nil || op.kind < wire.Put || op.dev != nil:
		return false, nil
	case op.kind == wire.Get:
		cpu.Copy(op.out, v.Data[op.off:])
		return v.Live(), nil
	case !v.Enter():
		return false, nil
	}
	switch mem, order := v.Data[op.off:], binary.LittleEndian; op.kind {
	case wire.Put:
		cpu.Copy(mem, op.in)
	case wire.CompareSwap:
		order.PutUint64(op.out, combine.CompareSwap(combine.Word(mem), order.Uint64(op.in), order.Uint64(op.in[8:])))
	default:
		op.rule.Apply(mem, op.in, op.out)
	}
	return true, leave(v)
}
