package spindle

import (
	"context"
	"errors"

	"github.com/spindle-go/spindle/internal/engine"
)

// Request is a send, a receive or an operation on a window, in progress. It
// completes whether or not anybody waits for it.
type Request engine.Request

func (r *Request) engine() *engine.Request { return (*engine.Request)(r) }

// Wait returns the request's outcome, as often as it is called. ctx ends the
// wait, not the request.
func (r *Request) Wait(ctx context.Context) (Status, error) { return status(r.engine().Wait(ctx)) }

// Done returns a channel that is closed when the request completes, for select.
// Wait is some tens of microseconds quicker, because it polls for itself.
func (r *Request) Done() <-chan struct{} { return r.engine().Done() }

// Cancel reports true if it has ended the request without effect; Wait then
// returns context.Canceled. It is too late for a send of which a byte has left,
// and for a receive that has been matched. Either then completes by itself; the
// receive with context.Canceled after all, if the sender withdraws its message.
// An operation on a window that has begun can be cancelled only if it is a Get
// that the peer's node serves.
func (r *Request) Cancel() bool { return r.engine().Cancel() }

// Release recycles a completed request, so that the next costs no allocation.
// It is optional, and must be the last use of r. On a request that has not
// completed it does nothing.
func (r *Request) Release() { r.engine().Release() }

var errNoRequests = errors.New("spindle: WaitAny without a request")

// WaitAny waits until one of the requests is complete, and returns the lowest
// such index with that request's error. Nil entries are skipped, so a loop can
// clear those it has dealt with. If ctx ends first, or all entries are nil, the
// index is -1.
func WaitAny(ctx context.Context, requests ...*Request) (index int, err error) {
	var few [16]*engine.Request
	rs, some := few[:0], false
	for _, r := range requests {
		rs, some = append(rs, r.engine()), some || r != nil
	}
	if !some {
		return -1, errNoRequests
	}
	return engine.WaitAny(ctx, rs)
}

// WaitAll waits until all the requests are complete, and returns the error of
// the first that has one. If ctx ends before that, it returns ctx's error. Nil
// entries are skipped.
func WaitAll(ctx context.Context, requests ...*Request) error {
	var first error
	for _, r := range requests {
		if r == nil {
			continue
		}
		index, err := WaitAny(ctx, r)
		if index < 0 {
			return err
		}
		if first == nil {
			first = err
		}
	}
	return first
}
