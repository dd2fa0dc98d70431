package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/combine"
	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

const allRights = plugins.MayRead | plugins.MayWrite | plugins.MayAtomic

type windowKey = [wire.KeyBytes]byte

// Window is memory that this node has opened to peers.
type Window struct {
	// Set once.
	e       *Engine
	key     windowKey
	mem     []byte
	block   *shared.Block // nil unless peers can map it
	dev     device.Buffer // in the place of mem
	exports []byte        // its wire.Shared
	bounds  bounds

	closed      bool
	attachments map[*attachment]struct{}
	seat        uint8          // the last that was given to a peer
	inUse       sync.WaitGroup // registrations and copies; added to under mu, and only while not closed
	vacated     *Request       // what Close waits for

	closeOnce sync.Once
	closeErr  error
}

func (w *Window) mustBeMade() {
	if w == nil || w.e == nil {
		panic("spindle: the Window is nil or zero: use one that Node.Expose, Alloc or ExposeDevice has returned without an error")
	}
}

// bounds are what operations on a window must keep to. Both sides check them.
type bounds struct {
	size   int64
	rights plugins.Rights
}

// allows is judge for the fast path, which has no use for the reason.
func (b bounds) allows(right plugins.Rights, off int64, n int) bool {
	return b.rights&right != 0 && off >= 0 && int64(n) <= b.size-off
}

// judge checks an operation on n bytes, in elements of the given size.
func (b bounds) judge(right plugins.Rights, off int64, n, element int) wire.Verdict {
	switch {
	case b.rights&right == 0:
		return wire.NoRight
	case !b.allows(right, off, n):
		return wire.OutOfRange
	case off%int64(element) != 0:
		return wire.Misaligned
	}
	return wire.Done
}

// Expose makes mem a window.
func (e *Engine) Expose(mem []byte, rights plugins.Rights) (*Window, error) {
	if err := checkRights(rights); err != nil {
		return nil, err
	}
	if rights&plugins.MayAtomic != 0 && len(mem) != 0 && !combine.Aligned(mem) {
		return nil, fmt.Errorf("%w: memory for AccessAtomic must start at a multiple of 8", errs.ErrMisaligned)
	}
	return e.openWindow(mem, nil, rights)
}

// Alloc makes a window that peers can map, if the system allows.
func (e *Engine) Alloc(size int, rights plugins.Rights) (*Window, error) {
	if err := checkRights(rights); err != nil {
		return nil, err
	}
	if size < 0 {
		return nil, fmt.Errorf("spindle: a window of %d bytes: want 0 or more", size)
	}
	if size > shared.MaxBytes {
		return nil, errs.Reworded(fmt.Sprintf("spindle: a window of %d bytes; the limit is 1 TiB", size), errs.ErrTooLarge)
	}
	if err := shared.Available(size); err != nil {
		return nil, fmt.Errorf("spindle: no memory for a window: %w", err)
	}
	if size > 0 {
		block, err := shared.New(size, rights != plugins.MayRead)
		if err == nil {
			return e.openWindow(block.Data, block, rights)
		}
		if !errors.Is(err, errors.ErrUnsupported) {
			e.opts.Logger.Warn().Err(err).Int("bytes", size).Msg("peers cannot map a window, so it is slower")
		}
	}
	return e.openWindow(combine.Bytes(make([]uint64, (size+7)/8))[:size:size], nil, rights)
}

func checkRights(rights plugins.Rights) error {
	if rights == 0 || rights&^allRights != 0 {
		return fmt.Errorf("spindle: a window with access %d: want one or more of AccessRead, AccessWrite and AccessAtomic", rights)
	}
	return nil
}

func (e *Engine) openWindow(mem []byte, block *shared.Block, rights plugins.Rights) (*Window, error) {
	return e.open(&Window{mem: mem, block: block, bounds: bounds{int64(len(mem)), rights}})
}

func (e *Engine) open(w *Window) (*Window, error) {
	w.e, w.attachments = e, map[*attachment]struct{}{}
	_, _ = rand.Read(w.key[:]) // never fails
	w.key[0] = wire.KeyVersion
	e.lock()
	err := e.refusal
	if err == nil {
		e.windows[w.key] = w
	}
	e.mu.Unlock()
	if err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

// Key returns a copy of the window's key.
func (w *Window) Key() []byte {
	w.mustBeMade()
	return append([]byte(nil), w.key[:]...)
}

// Rights returns what the window allows.
func (w *Window) Rights() plugins.Rights { return w.bounds.rights }

// Size returns the window's length.
func (w *Window) Size() int64 { return w.bounds.size }

// Bytes returns the window's memory.
func (w *Window) Bytes() []byte {
	w.mustBeMade()
	return w.mem
}

// Word returns the 8 bytes at off.
func (w *Window) Word(off int64) (*atomic.Uint64, error) {
	w.mustBeMade()
	if w.onDevice() {
		return nil, fmt.Errorf("spindle: a word of GPU memory: %w", errors.ErrUnsupported)
	}
	if !w.bounds.allows(allRights, off, 8) {
		return nil, fmt.Errorf("%w: a word at offset %d of %d bytes", errs.ErrOutOfRange, off, len(w.mem))
	}
	if !combine.Aligned(w.mem[off:]) {
		return nil, fmt.Errorf("%w: the word at offset %d does not start at a multiple of 8", errs.ErrMisaligned, off)
	}
	return combine.Word(w.mem[off:]), nil
}

// Close shuts out the three ways to the window in turn: frames, hardware and
// mappings.
func (w *Window) Close() error {
	w.mustBeMade()
	w.closeOnce.Do(func() {
		e := w.e
		e.lock()
		w.closed = true
		e.mu.Unlock()
		w.inUse.Wait()
		w.revoke()
		if w.block != nil {
			if err := w.block.Keep(); err != nil {
				w.closeErr = fmt.Errorf("spindle: close a window: %w", err)
			}
		}
		// Only now, so that Engine.Close waits for a Close that is under way.
		e.lock()
		delete(e.windows, w.key)
		e.mu.Unlock()
	})
	return w.closeErr
}

// revoke ends all attachments. Hardware that meets a closed region breaks its
// link, and GPU memory must not be freed while its handle is open. So peers that have
// either get a moment to say that they have stopped.
func (w *Window) revoke() {
	e := w.e
	e.lock()
	for a := range w.attachments {
		if a.direct {
			a.conn.answer(answer{op: wire.Op(wire.Revoke, 0, a.handle)})
		}
		if a.region == nil && (!a.direct || !w.onDevice()) {
			a.end()
		}
		a.conn.transmit()
	}
	if len(w.attachments) != 0 {
		ctx, cancel := context.WithTimeout(context.Background(), shared.Patience)
		defer cancel()
		w.vacated = newRequest(kindFlush, e.space(""), nil, nil)
		_ = w.vacated.await(ctx) // a peer that has not answered is cut off
		for a := range w.attachments {
			a.end()
		}
	}
	e.unlock()
}
