package engine

import (
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// A window in GPU memory is served by frames like any other, but each Outcome waits
// for a copy. A peer that opens its handle maps a block as well, the gate, which has
// no content: by its seats, Close shuts that peer out as it does from shared memory.

// gateBytes is the size of that block.
const gateBytes = 1

// ExposeDevice makes b a window.
func (e *Engine) ExposeDevice(b device.Buffer, rights plugins.Rights) (*Window, error) {
	if err := checkRights(rights); err != nil {
		return nil, err
	}
	if rights&plugins.MayAtomic != 0 {
		return nil, fmt.Errorf("spindle: AccessAtomic on GPU memory: %w", errors.ErrUnsupported)
	}
	w := &Window{dev: b, bounds: bounds{int64(b.Len()), rights}}
	if b.Len() == 0 {
		return e.open(w)
	}
	if err := e.pinFor(b.Driver()); err != nil {
		return nil, err
	}
	// A handle lets its holder write.
	if rights&plugins.MayWrite != 0 {
		if w.exports = export(b); w.exports != nil {
			w.block, _ = shared.New(gateBytes, true) // without one, frames do
		}
	}
	return e.open(w)
}

// pinFor returns when the driver's copier has its pool.
func (e *Engine) pinFor(d device.Driver) error {
	pinned := make(chan error, 1)
	e.lock()
	err := e.refusal
	if err == nil {
		cp := e.copier(d)
		cp.add(job{run: cp.pin, done: func(err error) { pinned <- err }})
	}
	e.mu.Unlock()
	if err == nil {
		if err = <-pinned; err != nil {
			err = fmt.Errorf("spindle: expose GPU memory: %w", err)
		}
	}
	return err
}

func (w *Window) onDevice() bool { return w.dev.Len() != 0 }

// served is a piece of a peer's operation on GPU memory.
type served struct {
	stage   stage
	copying bool
	verdict wire.Verdict
	body    []byte
}

// serveOnDevice does a Put of data, or else a Get of n bytes, that has been judged.
func (c *Conn) serveOnDevice(w *Window, off int64, data []byte, n int) (answer, error) {
	if n > wire.MaxPiece {
		return answer{}, fmt.Errorf("a put of %d bytes in one piece", n)
	}
	cp, at, s := c.e.copier(w.dev.Driver()), w.dev.Pointer()+uintptr(off), &served{}
	a := answer{op: outcomeOp, served: s}
	if data != nil && !c.gpu.known {
		// An older peer counts on the link alone to keep its messages behind its
		// writes. So this one short copy is made under mu.
		c.judgeCopy(s, awaitCopy(cp.driver.ToDevice(at, cp.urgent[:copy(cp.urgent, data)])))
		return a, nil
	}
	s.stage, s.copying = cp.stage(n), true
	var j job
	if data != nil {
		copy(s.stage.bytes, data)
		j = s.stage.to(at)
	} else {
		j, s.body = s.stage.from(at), s.stage.bytes
	}
	w.inUse.Add(1)
	j.done = func(err error) {
		w.inUse.Done()
		if s.copying = false; c.ended {
			s.release()
		}
		c.judgeCopy(s, err)
		c.transmit()
	}
	cp.add(j)
	return a, nil
}

func (c *Conn) judgeCopy(s *served, err error) {
	if err != nil {
		c.e.opts.Logger.Error().Err(err).Str("peer", c.peer).Msg("cannot copy GPU memory for a peer's operation on a window")
		cause := []byte(err.Error())
		s.verdict, s.body = wire.DeviceFailed, cause[:min(len(cause), wire.MaxCause)]
	}
}

// release leaves a stage that is in use to its job. s may be nil.
func (s *served) release() {
	if s != nil && !s.copying {
		s.stage.release()
		s.stage = stage{}
	}
}
