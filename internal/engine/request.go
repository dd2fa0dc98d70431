package engine

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/matching"
	"github.com/spindle-go/spindle/rendezvous"
)

type requestKind uint8

const (
	kindSend     requestKind = iota
	kindSendSync             // completes only when matched
	kindSendCopy             // accepted already: nobody waits for it, and it cannot be cancelled
	kindRecv
	kindRecvAlloc
	kindBorrow
	kindProbe
	kindFlush
	kindAccess
)

// Request is an operation in progress.
type Request struct {
	// finished is set last of all. After that the engine leaves the request
	// alone, and anyone may read status and err.
	finished atomic.Bool
	waiters  []*waiter
	posted   matching.Receive[*Request]
	operation
}

// operation is the part of a request that is cleared for reuse.
type operation struct {
	e      *Engine
	kind   requestKind
	space  *Space
	lane   *Lane // nil for a node-wide receive
	buf    []byte
	status Status
	err    error
	done   chan struct{} // made on demand

	// A receive that is matched to a transfer cannot be cancelled. If its
	// caller has given up and the transfer is withdrawn, it ends with this.
	abandoned error

	parts  [][]byte // what follows buf in a send
	owned  *buffer  // released at completion, unless it is borrowed
	sender rendezvous.Sender
	id     uint64 // of a transfer, or of a flush's ping
	copyNo uint64 // of a copy, or of the last that a flush covers

	fence               uint64 // of the last posted write before a send
	offered             int    // bytes of a send that the peer may be reading
	unreadable, refused bool   // the rest goes in frames; because the peer said so

	loan   *loanBuffer // that a send lies in
	loaned *peerBuffer // that a receive's message lies in
	op     *windowOp
	dev    *transit // in the place of buf

	want                   Match  // of a receive or a probe
	serial, message        uint64 // in events; serial is 0 unless it is observed
	transferring, notified bool   // so far in its events

	node, copyNode node[Request]
}

var requests = sync.Pool{New: func() any {
	r := &Request{}
	r.posted.Value = r
	return r
}}

func newRequest(kind requestKind, s *Space, l *Lane, buf []byte) *Request {
	r := requests.Get().(*Request)
	r.e, r.kind, r.space, r.lane, r.buf = s.e, kind, s, l, buf
	return r
}

// Release recycles a completed request, and ignores any other.
func (r *Request) Release() {
	if r.finished.CompareAndSwap(true, false) {
		r.operation = operation{}
		requests.Put(r)
	}
}

// complete ends a request that is in no queue any more. If a GPU is still copying
// its buffer, that takes effect when the copy has ended.
func (r *Request) complete(err error) {
	if r.dev != nil && !r.dev.end(&err) {
		return
	}
	e, done, isCopy := r.e, r.done, r.kind == kindSendCopy
	r.err, r.parts = err, nil
	r.note(event.Complete)
	if r.kind != kindBorrow {
		r.owned.release()
	}
	if isCopy {
		r.note(event.Notify)
		r.lane.copyGone(r)
	}
	if r.kind != kindRecvAlloc && r.kind != kindBorrow {
		r.buf = nil
	}
	for i, w := range r.waiters {
		e.satisfy(w)
		r.waiters[i] = nil
	}
	r.waiters = r.waiters[:0]
	r.finished.Store(true)
	if done != nil {
		e.turns.wanted--
		e.turns.released = true
		close(done)
	}
	if isCopy {
		r.Release()
	}
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the request completes.
func (r *Request) Done() <-chan struct{} {
	if r.finished.Load() {
		return closedChannel
	}
	e := r.e
	e.lock()
	defer e.unlock()
	return r.doneLocked()
}

func (r *Request) doneLocked() <-chan struct{} {
	if r.finished.Load() {
		return closedChannel
	}
	if r.done == nil {
		r.done = make(chan struct{})
		r.e.turns.wanted++
	}
	return r.done
}

// Wait waits for the request or for ctx, which leaves the request as it is.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if !r.finished.Load() {
		r.e.lock()
		r.e.calls++
		err := r.await(ctx)
		r.e.unlock()
		if err != nil {
			return Status{}, err
		}
	}
	r.notify()
	return r.status, r.err
}

// await returns nil once r has completed, or else ctx's error.
func (r *Request) await(ctx context.Context) error {
	one := [...]*Request{r}
	return r.e.awaitAny(ctx, one[:])
}

func (e *Engine) awaitAny(ctx context.Context, rs []*Request) error {
	if firstFinished(rs) >= 0 {
		return nil
	}
	w := e.newWaiter()
	for _, r := range rs {
		if r != nil {
			r.waiters = append(r.waiters, w)
			w.expects, w.requests = r.expected(), append(w.requests, r)
		}
	}
	w.requests[0].note(event.WaitBegin)
	err := e.await(ctx, w)
	w.requests[0].note(event.WaitEnd)
	for _, r := range rs {
		if r != nil && len(r.waiters) != 0 {
			r.waiters = slices.DeleteFunc(r.waiters, func(x *waiter) bool { return x == w })
		}
	}
	e.releaseWaiter(w)
	return err
}

// expected returns the connection that is likely to complete r, or nil.
func (r *Request) expected() *Conn {
	switch {
	case r.lane != nil:
		return r.lane.conn
	case r.space.recent != nil:
		return r.space.recent.conn
	}
	return nil
}

func firstFinished(rs []*Request) int {
	return slices.IndexFunc(rs, func(r *Request) bool { return r != nil && r.finished.Load() })
}

// WaitAny returns the index and the error of a completed request, or -1 and
// ctx's error. Entries may be nil, but not all of them.
func WaitAny(ctx context.Context, rs []*Request) (int, error) {
	if firstFinished(rs) < 0 {
		if err := waitAny(ctx, rs); err != nil {
			return -1, err
		}
	}
	i := firstFinished(rs)
	rs[i].notify()
	return i, rs[i].err
}

func waitAny(ctx context.Context, rs []*Request) error {
	e := rs[slices.IndexFunc(rs, func(r *Request) bool { return r != nil })].e
	if !slices.ContainsFunc(rs, func(r *Request) bool { return r != nil && r.e != e }) {
		e.lock()
		e.calls++
		err := e.awaitAny(ctx, rs)
		e.unlock() // not deferred: a handler that ends the goroutine leaves mu free
		return err
	}
	// One goroutine can drive one engine only, so the pollers do the work.
	cases := []reflect.SelectCase{{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(ctx.Done())}}
	for _, r := range rs {
		if r != nil {
			cases = append(cases, reflect.SelectCase{Dir: reflect.SelectRecv, Chan: reflect.ValueOf(r.Done())})
		}
	}
	if chosen, _, _ := reflect.Select(cases); chosen == 0 {
		return ctx.Err()
	}
	return nil
}

// finish is the rest of a blocking call, with mu held. When ctx ends it cancels
// r, or sees it through if it is too late for that.
func (r *Request) finish(ctx context.Context) {
	if err := r.await(ctx); err != nil {
		r.cancel(err)
		_ = r.await(context.Background()) // fails only with its context
	}
	r.note(event.Notify)
}

// Cancel ends the request without effect, and reports whether it could.
func (r *Request) Cancel() bool {
	if r.finished.Load() {
		return false
	}
	e := r.e
	e.lock()
	var (
		d         *transit
		cancelled bool
	)
	if !r.finished.Load() {
		d = r.dev // once r has completed, whoever waits for it may release it
		cancelled = r.cancel(context.Canceled)
	}
	if !cancelled || !d.busy() {
		e.unlock()
		return cancelled
	}
	// The buffer is the caller's again on return. A copy ends without a driver, so
	// even a handler can wait for it.
	done := r.doneLocked()
	e.unlock()
	<-done
	return true
}

func (r *Request) cancel(err error) bool {
	if r.dev != nil && r.dev.ended {
		return false
	}
	switch r.kind {
	case kindRecv, kindRecvAlloc, kindBorrow:
		if !r.posted.Queued() {
			r.abandoned = err
			return false
		}
		r.unpost(&r.space.posted)
	case kindProbe:
		r.space.probes.Remove(&r.posted)
	case kindFlush:
		r.node.remove()
	case kindAccess:
		if !r.op.cancel() {
			return false
		}
	default:
		c := r.lane.conn
		if !c.withdraw(r) {
			return false
		}
		defer c.transmit()
	}
	r.complete(err)
	return true
}
