package simulation

import (
	"context"
	"errors"
	"slices"
	"testing/synctest"
	"time"

	"github.com/spindle-go/spindle"
)

// begin enters a call in the history, just before it is made.
func (w *world) begin(c *call) *call {
	if c.end != nil {
		c.node = c.end.node
	}
	c.began = w.now()
	w.enter(c)
	w.pending = append(w.pending, c)
	return c
}

func (w *world) enter(c *call) {
	w.calls = append(w.calls, c)
	if c.kind == kindSend {
		w.sent[c.tag] = c
	}
	w.logf("%v", c)
}

// returned may be called from any goroutine. It takes the buffer back at once,
// by clearing it, so that a later read or write by the library shows.
func (w *world) returned(c *call, o outcome) {
	ended := w.now()
	if c.ctx != nil {
		o.ctxErr = c.ctx.Err()
	}
	if c.kind == kindRecv && c.size >= 0 && delivered(o.err) {
		o.garbled = o.status.N > len(c.buf) || !intact(o.status.Tag, c.buf[:o.status.N])
	}
	clear(c.buf)
	w.report(func() { w.finish(c, ended, o) })
}

func delivered(err error) bool { return err == nil || errors.Is(err, spindle.ErrTruncated) }

func (w *world) finish(c *call, ended tick, o outcome) {
	c.ended, c.outcome = ended, o
	c.placed.mark(ended)
	if c.kind != kindSend && o.status.Conn != nil {
		w.logf("    #%d ended at #%d: tag %#x, %d of %d B, %v", c.began, ended, o.status.Tag, o.status.N, o.status.Len, o.err)
	} else {
		w.logf("    #%d ended at #%d: %v", c.began, ended, o.err)
	}
	if c.cancel != nil {
		c.cancel()
	}
	if c.request != nil {
		c.request.Release()
		c.request = nil
	}
}

// instantly makes a call that must not block.
func (w *world) instantly(c *call, f func() (spindle.Status, error)) {
	c.instant = true
	w.begin(c)
	st, err := f()
	w.returned(c, outcome{status: st, err: err})
}

// block makes a blocking call on a goroutine of its own.
func (w *world) block(c *call, f func(context.Context) outcome) {
	if c.ctx == nil {
		c.ctx = w.life
	}
	w.begin(c)
	go func() { w.returned(c, f(c.ctx)) }()
}

// impatient gives some calls a context that may end.
func (w *world) impatient(c *call) *call {
	switch {
	case !w.chance(w.mood.impatience):
	case w.chance(50):
		c.ctx, c.cancel = context.WithCancel(w.life)
	default:
		c.ctx, c.cancel = context.WithTimeout(w.life, pick(w, 0, 1, 100*time.Microsecond, time.Millisecond, 20*time.Millisecond))
	}
	return c
}

// post starts a request. Some have nobody to wait for them, and must complete
// all the same.
func (w *world) post(c *call, f func() *spindle.Request) {
	w.begin(c)
	r := f()
	c.request, c.placed = r, w.now()
	style := w.rand.IntN(3)
	if c.watched = style != 0; !c.watched {
		return
	}
	go func() {
		if style == 1 {
			<-r.Done()
		}
		st, err := r.Wait(context.Background())
		w.returned(c, outcome{status: st, err: err})
	}()
}

// cancelCall ends a call's context, or cancels its request.
func (w *world) cancelCall(c *call) {
	if c.cancel != nil {
		w.logf("the context of #%d is cancelled", c.began)
		c.cancel()
	} else if c.request != nil && !c.asked {
		c.asked, c.undone = true, c.request.Cancel()
		w.logf("Cancel of #%d: %v", c.began, c.undone)
	}
}

// settle waits until every other goroutine is blocked, and takes in what they
// have reported.
func (w *world) settle() {
	synctest.Wait()
	now := w.now()
	for _, f := range w.takeReports() {
		f()
	}
	for _, c := range w.pending {
		switch {
		case c.ended != 0:
			w.checkAtOnce(c)
		case c.request == nil || c.watched:
			c.placed.mark(now)
			c.waiting = now
		}
	}
	w.pending = slices.DeleteFunc(w.pending, func(c *call) bool { return c.ended != 0 })
	w.excuseStalledCloses()
}

// collect is settle, but also looks at the requests that nobody waits for. That
// makes the engine poll, so it is done seldom.
func (w *world) collect() {
	w.settle()
	over, cancel := context.WithTimeout(context.Background(), 0)
	defer cancel()
	for _, c := range w.pending {
		if c.request == nil || c.watched {
			continue
		}
		now := w.now()
		if st, err := c.request.Wait(over); errors.Is(err, context.DeadlineExceeded) {
			c.waiting = now
		} else {
			w.returned(c, outcome{status: st, err: err})
		}
	}
	w.settle()
}

func (w *world) sleep(d time.Duration) {
	w.settle()
	time.Sleep(d)
	w.settle()
}
