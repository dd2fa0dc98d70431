package spindle

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle/internal/engine"
)

// RemoteWindow is a peer's [Window], as one connection reaches it. Its methods are
// safe from many goroutines. A nil or zero RemoteWindow is none, and using it panics.
//
// A blocking call returns when its operation has taken effect at the peer. If it
// returns ctx's error it has changed nothing there; once an operation has begun,
// ctx may no longer matter, and it finishes or fails within PeerTimeout of its
// last progress. If the connection ends under it, it may or may not have taken
// effect.
//
// Posted operations take effect in the order of their posting, except that a Get
// may see what later ones have written. A message that is sent after any
// operation on the same connection, posted or not, is never received before what
// that wrote is visible.
type RemoteWindow engine.RemoteWindow

func (w *RemoteWindow) engine() *engine.RemoteWindow { return (*engine.RemoteWindow)(w) }

// Attach opens the peer's window with that key, or fails with ErrBadKey. A
// connection has at most 65,536 attached at once. A peer from before windows
// existed gives errors.ErrUnsupported.
func (c *Conn) Attach(ctx context.Context, key []byte) (*RemoteWindow, error) {
	w, err := c.lane().Conn().Attach(ctx, key)
	return (*RemoteWindow)(w), err
}

// Size is the window's length in bytes.
func (w *RemoteWindow) Size() int64 { return w.engine().Size() }

// Access is what the window allows.
func (w *RemoteWindow) Access() Access { return Access(w.engine().Rights()) }

// String gives the size and the rights, and not the key.
func (w *RemoteWindow) String() string {
	return fmt.Sprintf("remote window of %d bytes (%v)", w.Size(), w.Access())
}

// GoString is String, so that %#v shows no key either.
func (w *RemoteWindow) GoString() string { return w.String() }

// Direct reports whether Put and Get now bypass the peer's process, through shared
// memory or RDMA. Otherwise the peer's node serves them. Where UCX or libfabric does
// RMA in software they bypass the peer's engine only, so that process has to run.
func (w *RemoteWindow) Direct() bool { return w.engine().Direct() }

// Put writes data at off. It is not atomic.
func (w *RemoteWindow) Put(ctx context.Context, off int64, data []byte) error {
	return w.engine().Put(ctx, off, data)
}

// Get fills buf from off. It is not atomic, and after an error buf holds anything.
func (w *RemoteWindow) Get(ctx context.Context, off int64, buf []byte) error {
	return w.engine().Get(ctx, off, buf)
}

// FetchAdd adds delta to the 64-bit word at off, a multiple of 8, and returns its
// old value. Like the two below, it is atomic with the operations of all peers on
// all plugins, and with the owner's own on [Window.Word].
func (w *RemoteWindow) FetchAdd(ctx context.Context, off int64, delta uint64) (old uint64, err error) {
	return w.engine().Atomic(ctx, engine.FetchAdd, off, delta, 0)
}

// CompareSwap stores new in the word at off if that holds old. It returns what the
// word was, which equals old if it did.
func (w *RemoteWindow) CompareSwap(ctx context.Context, off int64, old, new uint64) (was uint64, err error) { //nolint:revive // as in sync/atomic
	return w.engine().Atomic(ctx, engine.CompareSwap, off, new, old)
}

// Swap stores value in the word at off, and returns the old one.
func (w *RemoteWindow) Swap(ctx context.Context, off int64, value uint64) (old uint64, err error) {
	return w.engine().Atomic(ctx, engine.Swap, off, value, 0)
}

// PostPut starts a Put and does not wait. data must stay unchanged until the
// request completes.
func (w *RemoteWindow) PostPut(off int64, data []byte) *Request {
	return (*Request)(w.engine().PostPut(off, data))
}

// PostGet starts a Get and does not wait. buf must be left alone until the request
// completes.
func (w *RemoteWindow) PostGet(off int64, buf []byte) *Request {
	return (*Request)(w.engine().PostGet(off, buf))
}

// PostFetchAdd starts a FetchAdd and does not wait. Unless old is nil, *old is set
// when the request succeeds.
func (w *RemoteWindow) PostFetchAdd(off int64, delta uint64, old *uint64) *Request {
	return (*Request)(w.engine().PostAtomic(engine.FetchAdd, off, delta, 0, old))
}

// PostCompareSwap starts a CompareSwap and does not wait. Unless was is nil, *was
// is set when the request succeeds.
func (w *RemoteWindow) PostCompareSwap(off int64, old, new uint64, was *uint64) *Request { //nolint:revive // as in sync/atomic
	return (*Request)(w.engine().PostAtomic(engine.CompareSwap, off, new, old, was))
}

// PostSwap starts a Swap and does not wait. Unless old is nil, *old is set when
// the request succeeds.
func (w *RemoteWindow) PostSwap(off int64, value uint64, old *uint64) *Request {
	return (*Request)(w.engine().PostAtomic(engine.Swap, off, value, 0, old))
}

// Flush waits until all earlier operations on w have completed, and so are visible
// at the peer. It returns the error of the first posted one that has failed since
// the last Flush, if any; a cancelled one does not count. With none pending it does
// not ask the peer, so nil does not say that the window is still open.
func (w *RemoteWindow) Flush(ctx context.Context) error { return w.engine().Flush(ctx) }

// Close gives up the attachment, and does not wait. Operations that were posted
// still complete, and later ones fail with ErrWindowClosed. It is idempotent, and
// not needed once the connection has ended.
func (w *RemoteWindow) Close() error {
	w.engine().Close()
	return nil
}
