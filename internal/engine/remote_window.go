package engine

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// RemoteWindow is our hold on a peer's window. It outlives links, but a way
// around the peer's engine lasts for one, and is asked for again on the next.
type RemoteWindow struct {
	// Set once, before Attach returns.
	c      *Conn
	key    windowKey
	handle uint16
	bounds bounds

	// view is read without mu. It is set only while no operation is pending, so
	// that none is overtaken; until then it waits in spare.
	view  atomic.Pointer[shared.View]
	spare *shared.View
	// observed turns the fast path aside; it is written under mu.
	observed atomic.Bool
	// token reaches the window through the link's hardware, with those rights.
	token      []byte
	cardRights plugins.Rights
	// onDevice says that the window is GPU memory, and device reaches that by its handle.
	onDevice bool
	device   *peerDevice

	pending  atomic.Int32          // operations; written under mu
	failure  atomic.Pointer[error] // of the first posted one since the last Flush
	attached bool                  // an Attach has succeeded
	closed   bool
}

func (w *RemoteWindow) mustBeMade() {
	if w == nil || w.c == nil {
		panic("spindle: the RemoteWindow is nil or zero: use one that Conn.Attach has returned without an error")
	}
}

// remotes is a connection's RemoteWindows, by handle.
type remotes struct {
	byHandle []*RemoteWindow
	free     []uint16
}

// Attach opens the peer's window with that key.
func (c *Conn) Attach(ctx context.Context, key []byte) (*RemoteWindow, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if len(key) != wire.KeyBytes || key[0] != wire.KeyVersion {
		return nil, fmt.Errorf("%w: these %d bytes are not what Window.Key returns", errs.ErrBadKey, len(key))
	}
	w := &RemoteWindow{c: c, key: windowKey(key)}
	if err := w.takeHandle(); err != nil {
		return nil, err
	}
	if err := w.newOp(wire.Attach, 0, w.key[:], nil).call(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (w *RemoteWindow) takeHandle() error {
	c := w.c
	c.e.lock()
	defer c.e.mu.Unlock()
	if c.access == nil {
		c.access = &access{}
	}
	w.observed.Store(c.e.observed)
	switch rs := &c.access.remotes; {
	case c.sendErr != nil:
		return c.sendErr
	case len(rs.free) != 0:
		w.handle, rs.free = rs.free[len(rs.free)-1], rs.free[:len(rs.free)-1]
		rs.byHandle[w.handle] = w
	case len(rs.byHandle) > math.MaxUint16:
		return fmt.Errorf("spindle: attach to %q: the connection has its limit of %d windows: close some", c.peer, len(rs.byHandle))
	default:
		w.handle, rs.byHandle = uint16(len(rs.byHandle)), append(rs.byHandle, w)
	}
	return nil
}

// acceptAttached takes the payload of an Attach's Outcome.
func (w *RemoteWindow) acceptAttached(body []byte) error {
	c := w.c
	a, err := wire.ParseAttached(body, plugins.MaxToken)
	if err != nil {
		return err
	}
	if b := (bounds{a.Size, plugins.Rights(a.Rights) & allRights}); !w.attached {
		w.attached, w.bounds = true, b
	} else if b != w.bounds {
		return errors.New("a window has changed its size or rights")
	}
	w.dropRoute()
	switch w.onDevice = a.OnDevice; {
	case a.Route == wire.ByHandle:
		if err := w.acceptHandle(a); err != nil {
			return err
		}
	case a.Route == wire.ByMapping:
		w.spare = c.openView(a.File, int(a.Size), w.bounds.rights != plugins.MayRead, a.Detail)
	case a.Route == wire.ByHardware && c.card != nil:
		w.token, w.cardRights = a.Token, plugins.Rights(a.Detail)
	}
	if w.closed || c.sendErr != nil {
		w.dropRoute()
	}
	return nil
}

// openView maps a file that the peer has passed, or returns nil: frames do too.
func (c *Conn) openView(file uint64, size int, writable bool, seat uint8) *shared.View {
	if c.passer == nil { // our end of the link is wrapped, as for faults
		return nil
	}
	c.e.heat(c)
	c.tx.Lock()
	f, err := c.passer.RecvFile(file)
	c.tx.Unlock()
	var v *shared.View
	if err == nil {
		v, err = shared.Open(f, size, writable, seat)
		f.Close()
	}
	if err != nil {
		c.warnOfView(err)
	}
	return v
}

func (c *Conn) warnOfView(err error) {
	if !c.warnedOfView {
		c.warnedOfView = true
		c.e.opts.Logger.Warn().Err(err).Str("peer", c.peer).Msg("cannot share memory with a peer, so it is copied")
	}
}

// dropRoute leaves frames as the only way to the window.
func (w *RemoteWindow) dropRoute() {
	for _, v := range [...]*shared.View{w.view.Swap(nil), w.spare} {
		if v != nil {
			w.c.e.retiring.Go(v.Retire)
		}
	}
	w.spare, w.token, w.cardRights = nil, nil, 0
	w.dropHandle()
}

// acceptRevoke closes a window of the peer's that is closing. The Detach, which
// waits for the hardware's operations, tells the peer that we have stopped.
func (c *Conn) acceptRevoke(handle uint16) error {
	if c.access == nil || int(handle) >= len(c.access.remotes.byHandle) {
		return errors.New("a window was revoked that was never attached")
	}
	if w := c.access.remotes.byHandle[handle]; w != nil {
		w.close()
	}
	return nil
}

// Close gives up the window, behind the operations that are pending.
func (w *RemoteWindow) Close() {
	w.mustBeMade()
	e := w.c.e
	e.lock()
	defer e.unlock()
	w.close()
	w.c.transmit()
}

func (w *RemoteWindow) close() {
	if w.closed {
		return
	}
	w.closed = true
	w.dropRoute()
	if w.c.sendErr == nil {
		w.c.enqueue(w.newOp(wire.Detach, 0, nil, nil))
	}
}

// reattach asks a new link for the ways around the peer's engine.
func (c *Conn) reattach() {
	if c.access == nil || c.passer == nil && c.card == nil || c.sendErr != nil {
		return
	}
	for _, w := range c.access.remotes.byHandle {
		if w != nil && w.attached && !w.closed {
			c.enqueue(w.newOp(wire.Attach, 0, w.key[:], nil))
		}
	}
}

func (c *Conn) dropRoutes() {
	if c.access != nil {
		for _, w := range c.access.remotes.byHandle {
			if w != nil {
				w.dropRoute()
			}
		}
	}
}

// Size returns the window's length.
func (w *RemoteWindow) Size() int64 {
	w.mustBeMade()
	return w.bounds.size
}

// Rights returns what the window allows.
func (w *RemoteWindow) Rights() plugins.Rights {
	w.mustBeMade()
	return w.bounds.rights
}

// Direct reports whether there is a way around the peer's engine.
func (w *RemoteWindow) Direct() bool {
	w.mustBeMade()
	w.c.e.lock()
	defer w.c.e.mu.Unlock()
	return w.view.Load() != nil || w.spare != nil || len(w.token) != 0
}

// Flush waits for the pending operations, and returns the first failure of a
// posted one since the last call.
func (w *RemoteWindow) Flush(ctx context.Context) error {
	w.mustBeMade()
	if err := ctx.Err(); err != nil {
		return err
	}
	if w.pending.Load() != 0 {
		if err := w.newOp(flushKind, 0, nil, nil).call(ctx); err != nil {
			return err
		}
	}
	if w.failure.Load() != nil {
		if err := w.failure.Swap(nil); err != nil {
			return *err
		}
	}
	return nil
}
