package group

import (
	"context"
	"errors"
	"sync"

	"github.com/spindle-go/spindle"
)

// Request is a send or a receive in progress, as a [spindle.Request] is.
type Request struct {
	g     *Group
	name  string
	rank  int
	link  *link
	inner *spindle.Request // nil if it failed at once
	watch wildcard
	after finisher

	mu     sync.Mutex
	ended  bool
	status Status
	err    error
}

// finisher does what is left of a typed request when its bytes have moved, or failed to.
type finisher interface {
	finish(Status, error) (Status, error)
}

var requests = sync.Pool{New: func() any { return new(Request) }}

func (g *Group) newRequest(name string, rank int) *Request {
	r := requests.Get().(*Request)
	r.g, r.name, r.rank = g, name, rank
	return r
}

// refuse ends a request that has not been posted.
func (r *Request) refuse(err error) *Request {
	r.ended, r.status, r.err = true, Status{Rank: r.rank}, r.g.directError(r.name, r.rank, nil, err)
	return r
}

// PostSend starts a Send and does not wait. data must stay unchanged until the request
// completes.
func (g *Group) PostSend(rank int, tag spindle.Tag, data []byte) *Request {
	r := g.newRequest("Send", rank)
	var err error
	if r.link, err = g.link(rank); err != nil {
		return r.refuse(err)
	}
	r.inner = r.link.out.PostSend(tag, data)
	return r
}

// PostRecv starts a Recv and does not wait. buf must be left alone until the request
// completes. A request for AnySource has to be waited for or cancelled, to be freed.
func (g *Group) PostRecv(rank int, m spindle.Match, buf []byte) *Request {
	r := g.newRequest("Recv", rank)
	if rank == AnySource {
		if err := g.checkSuccessors(); err != nil {
			return r.refuse(err)
		}
		r.inner = g.direct.PostRecv(m, buf)
		r.watch.canceler = r.inner
		g.watch(&r.watch)
		return r
	}
	var err error
	if r.link, err = g.link(rank); err != nil {
		return r.refuse(err)
	}
	r.inner = r.link.in.PostRecv(m, buf)
	return r
}

// Wait returns the request's outcome, as often as it is called. ctx ends the wait, not the
// request.
func (r *Request) Wait(ctx context.Context) (Status, error) {
	if r.inner != nil {
		if index, err := spindle.WaitAny(ctx, r.inner); index < 0 {
			return Status{}, err
		}
	}
	return r.outcome()
}

// outcome is for a request that has completed.
func (r *Request) outcome() (Status, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return r.status, r.err
	}
	st, err := r.inner.Wait(context.Background())
	if r.rank == AnySource {
		if why := r.g.unwatch(&r.watch); why != nil {
			err = why
		}
	}
	r.ended = true
	if r.status, r.err = r.g.outcome(r.name, r.rank, r.link, st, err); r.after != nil {
		r.status, r.err = r.after.finish(r.status, r.err)
	}
	return r.status, r.err
}

// complete is the rest of a blocking call, which has had no effect if ctx ends it.
func (r *Request) complete(ctx context.Context) (Status, error) {
	st, err := r.Wait(ctx)
	if err != nil && ctx.Err() != nil {
		r.Cancel()
		if st, err = r.Wait(context.Background()); errors.Is(err, context.Canceled) {
			err = ctx.Err()
		}
	}
	r.Release()
	return st, err
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the request completes. Call Wait after
// that: it is Wait that unpacks a layout.
func (r *Request) Done() <-chan struct{} {
	if r.inner == nil {
		return closedChannel
	}
	return r.inner.Done()
}

// Cancel reports true if it has ended the request without effect; Wait then returns
// context.Canceled.
func (r *Request) Cancel() bool {
	if r.inner == nil || !r.inner.Cancel() {
		return false
	}
	_, _ = r.outcome() // frees what it holds
	return true
}

// Release recycles a request whose Wait has returned its outcome, and ignores any other.
// It is optional, and must be the last use of r.
func (r *Request) Release() {
	r.mu.Lock()
	ended := r.ended
	r.mu.Unlock()
	if !ended {
		return
	}
	if r.inner != nil {
		r.inner.Release()
	}
	*r = Request{}
	requests.Put(r)
}

// WaitAny is [spindle.WaitAny] for the requests of groups.
func WaitAny(ctx context.Context, requests ...*Request) (index int, err error) {
	var few [16]*spindle.Request
	inner := few[:0]
	for i, r := range requests {
		switch {
		case r == nil:
			inner = append(inner, nil)
		case r.inner == nil:
			return i, r.err
		default:
			inner = append(inner, r.inner)
		}
	}
	if index, err = spindle.WaitAny(ctx, inner...); index >= 0 {
		_, err = requests[index].outcome()
	}
	return index, err
}

// WaitAll is [spindle.WaitAll] for the requests of groups.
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
