package engine

import "context"

// contextUses is how many waits in a row must share a context before it is worth
// a callback, which allocates.
const contextUses = 32

// contextWatch serves the usual case of many waits under one long-lived context.
// A single callback then wakes them all when it ends, and each is spared a select
// on a channel that they all share.
type contextWatch struct {
	watched <-chan struct{}
	stop    func() bool
	last    <-chan struct{}
	uses    int
}

// watchContext is called for a waiter that has joined the list. It returns the
// channel that the waiter has to watch itself, or nil.
func (e *Engine) watchContext(ctx context.Context, w *waiter) <-chan struct{} {
	cw, done := &e.turns.context, ctx.Done()
	w.ends = done
	if done == nil || done == cw.watched {
		return nil
	}
	if done != cw.last {
		cw.last, cw.uses = done, 0
	}
	if cw.uses++; cw.uses < contextUses || e.poller.stopped {
		return done
	}
	e.adoptContext(ctx)
	return nil
}

func (e *Engine) adoptContext(ctx context.Context) {
	cw, done := &e.turns.context, ctx.Done()
	// Those who relied on the old callback wake up, and watch for themselves.
	e.signalAll(cw.watched)
	cw.forget()
	cw.watched = done
	cw.stop = context.AfterFunc(ctx, func() {
		e.lock()
		defer e.mu.Unlock()
		if cw.watched == done {
			cw.watched = nil
			e.signalAll(done)
		}
	})
}

func (e *Engine) signalAll(ends <-chan struct{}) {
	for n := e.turns.waiters.head; n != nil && ends != nil; {
		w := n.value
		if n = n.next; w.ends == ends {
			e.signal(w)
		}
	}
}

func (cw *contextWatch) forget() {
	if cw.stop != nil {
		cw.stop()
	}
	*cw = contextWatch{}
}
