package engine

import (
	"context"
	"errors"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
)

// directBytes is how much of an operation one job moves, so that others get a turn.
const directBytes = 16 << 20

// PutDevice is Put from GPU memory.
func (w *RemoteWindow) PutDevice(ctx context.Context, off int64, b device.Buffer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.newDeviceOp(wire.Put, off, b).call(ctx)
}

// GetDevice is Get into GPU memory.
func (w *RemoteWindow) GetDevice(ctx context.Context, off int64, b device.Buffer) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return w.newDeviceOp(wire.Get, off, b).call(ctx)
}

// PostPutDevice starts a PutDevice.
func (w *RemoteWindow) PostPutDevice(off int64, b device.Buffer) *Request {
	return w.newDeviceOp(wire.Put, off, b).post()
}

// PostGetDevice starts a GetDevice.
func (w *RemoteWindow) PostGetDevice(off int64, b device.Buffer) *Request {
	return w.newDeviceOp(wire.Get, off, b).post()
}

func (w *RemoteWindow) newDeviceOp(kind wire.Kind, off int64, b device.Buffer) *windowOp {
	op := w.newOp(kind, off, nil, nil)
	if op.length = b.Len(); op.length != 0 {
		op.dev = &transit{Buffer: b, op: op}
	}
	return op
}

// resume follows each job of op's. It may complete op.
func (op *windowOp) resume(failure error) {
	c := op.w.c
	if op.err == nil {
		op.err = failure
	}
	c.progress++
	if c.ended {
		c.failOperations()
	} else {
		c.settleOperations()
	}
}

// stagedPiece returns the n bytes that a Put sends next, or nil if they have not
// been copied yet.
func (op *windowOp) stagedPiece(n int) []byte {
	op.begun, op.byFrames = true, true
	op.dev.readAhead(op.w.c, op.issued, op.length)
	if data := op.dev.peek(); data != nil {
		return data[:n]
	}
	return nil
}

// peerDevice is the route ByHandle.
type peerDevice struct {
	wire.Shared
	gate *shared.View
	// opened has the copiers that have tried the handle.
	opened map[*copier]*opening
}

// opening belongs to its copier's goroutine.
type opening struct {
	tried bool
	base  uintptr
	err   error
}

// acceptHandle takes the route from a peer that could have our own handles, and leaves
// any other to frames. The handle is opened by the first operation, whose buffer says
// with which driver.
func (w *RemoteWindow) acceptHandle(a wire.Attached) error {
	s, err := wire.ParseShared(a.Token)
	if err != nil {
		return err
	}
	if int64(s.Length) != a.Size {
		return errors.New("a window and its GPU memory differ in size")
	}
	// The file is taken in any case, or the link would keep it.
	switch gate := w.c.openView(a.File, gateBytes, true, a.Detail); {
	case gate == nil:
	case w.c.mayShare():
		w.device = &peerDevice{s, gate, map[*copier]*opening{}}
	default:
		gate.Close()
	}
	return nil
}

func (w *RemoteWindow) dropHandle() {
	if p := w.device; p != nil {
		w.device = nil
		w.c.e.retiring.Go(p.gate.Retire)
		p.closeHandle(w.c)
	}
}

// closeHandles reports whether all are closed already. The routes stay, since a pause
// may be taken back.
func (c *Conn) closeHandles() bool {
	if c.access == nil {
		return true
	}
	for _, w := range c.access.remotes.byHandle {
		if w != nil && w.device != nil {
			w.device.closeHandle(c)
		}
	}
	return c.access.unmapping == 0
}

// closeHandle does so behind the jobs that use it. Detach, Fin and Pause wait for
// that, since the owner may free the memory after any of them.
func (p *peerDevice) closeHandle(c *Conn) {
	defer clear(p.opened)
	for cp, o := range p.opened {
		c.access.unmapping++
		cp.add(job{run: func() error {
			if o.err == nil {
				cp.unmap(o.base)
			}
			return nil
		}, done: func(error) {
			c.access.unmapping--
			c.transmit()
		}})
	}
}

// goesDirect reports whether the copier is to do op's next piece, or is at it.
func (op *windowOp) goesDirect() bool {
	return op.dev != nil && !op.byFrames && (op.w.spare != nil || op.w.device != nil || op.direct && op.dev.busy())
}

// issueDirect has the copier move op's next piece between the GPU and the window,
// once nothing else is under way. If that fails, frames start again from there.
func (op *windowOp) issueDirect() {
	w, d, from := op.w, op.dev, op.issued
	c, cp := w.c, w.c.e.copier(d.Driver())
	if d.busy() || c.access.flying != 0 {
		return
	}
	n, off, put := min(op.length-from, directBytes), int(op.off)+from, op.kind == wire.Put
	var run func() error
	switch p, v := w.device, w.spare; {
	case p != nil:
		move := p.mover(cp, d.Slice(from, from+n), off, put)
		run = func() error { return through(p.gate, move) }
	case put:
		run = func() error { return through(v, func() error { return cp.download(v.Data[off:][:n], d.at(from)) }) }
	default: // the view may be read-only, seats and all
		run = func() error {
			if err := cp.upload(d.at(from), v.Data[off:][:n]); v.Live() {
				return err
			}
			return errShutOut
		}
	}
	op.begun, op.direct = true, true
	d.do(c, job{run: run}, func(err error) {
		switch op.direct = false; {
		case err == nil:
			op.issued, op.answered = from+n, from+n
		case errors.Is(err, errOvertaken):
			op.err = err
		default:
			c.noteUnshared(err)
			op.byFrames = true
		}
	})
}

var errShutOut = errors.New("the way to the window has been closed")

// through calls move while the owner's Close has to wait. Reads of GPU memory go
// this way too, since that may be freed afterwards.
func through(gate *shared.View, move func() error) error {
	if !gate.Enter() {
		return errShutOut
	}
	err := move()
	return errors.Join(leave(gate), err)
}

// mover returns the work of copying between local and the window at off.
func (p *peerDevice) mover(cp *copier, local device.Buffer, off int, put bool) func() error {
	o := p.opened[cp]
	if o == nil {
		o = &opening{err: errShutOut}
		p.opened[cp] = o
	}
	return func() error {
		if !o.tried {
			o.tried = true
			o.base, o.err = cp.open(p.Shared)
		}
		if o.err != nil {
			return o.err
		}
		dst, src := local.Pointer(), o.base+uintptr(p.Offset+off)
		if put {
			dst, src = src, dst
		}
		return awaitCopy(cp.driver.Move(dst, src, local.Len()))
	}
}
