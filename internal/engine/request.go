package engine

import (
	"context"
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
