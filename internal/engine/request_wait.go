package engine

import (
	"context"
	"reflect"
	"slices"

	"github.com/spindle-go/spindle/internal/event"
)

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
