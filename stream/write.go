package stream

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/spindle-go/spindle"
)

// writer is a stream's outgoing direction.
type writer struct {
	gate gate
	// credit is what the peer has room for. The handler adds to it and then reads
	// starved; a Write sets starved and then reads credit. So one sees the other.
	credit  atomic.Int64
	starved atomic.Bool

	mu    sync.Mutex // held for a whole Write, and for the last message
	grant [creditBytes]byte

	ending sync.Once
	ended  chan struct{} // closed once the last message has been accepted
}

// Write writes all of p, and waits while the peer's window is full. Concurrent
// writes do not interleave. With an error it returns how many bytes were sent.
func (c *Conn) Write(p []byte) (int, error) {
	if c.unset() {
		return 0, errNoStream
	}
	c.out.mu.Lock()
	n, err := c.write(p)
	c.out.mu.Unlock()
	return n, c.opError("write", err)
}

func (c *Conn) write(p []byte) (sent int, _ error) {
	w := &c.out
	for {
		ctx, err := w.gate.enter()
		if err != nil || len(p) == 0 {
			return sent, err
		}
		n := min(len(p)-sent, c.chunk, int(w.credit.Load()))
		if n == 0 {
			err = c.awaitCredit(ctx)
		} else if err = c.session.send(ctx, c.id.tag(kindData), p[sent:sent+n]); err == nil {
			w.credit.Add(int64(-n))
			if sent += n; sent == len(p) {
				return sent, nil
			}
		}
		if err != nil && !errors.Is(err, context.Canceled) {
			w.gate.shut(carrierError(c.session.lane, err))
		}
	}
}

// awaitCredit receives a grant itself, which is quicker than being woken by the
// handler. The handler still gets those that come before the receive is posted.
func (c *Conn) awaitCredit(ctx context.Context) error {
	w := &c.out
	w.starved.Store(true)
	defer w.starved.Store(false)
	if w.credit.Load() != 0 {
		return nil
	}
	status, err := c.session.lane.Recv(ctx, c.id.incoming(kindCredit), w.grant[:])
	switch {
	case err == nil:
		w.addCredit(w.grant[:status.N])
	case errors.Is(err, spindle.ErrTruncated):
		return errBadCredit
	}
	return err
}

var errBadCredit = fmt.Errorf("%w: a malformed or excessive grant of credit", errProtocol)

func (w *writer) addCredit(body []byte) {
	// A grant can overtake the accounting for the chunk that it answers.
	if n, ok := parseCredit(body); !ok || w.credit.Add(int64(n)) > maxWindowBytes+maxChunkBytes {
		w.gate.shut(errBadCredit)
	}
}

// credited is the handler's part of awaitCredit.
func (w *writer) credited(body []byte) {
	if w.addCredit(body); w.starved.Load() {
		w.gate.interrupt()
	}
}

// endWrites sends the last message, once, behind any Write that is under way. The
// gate must be shut. It does not block, and returns a channel to wait on.
func (c *Conn) endWrites(last kind, body []byte) <-chan struct{} {
	w := &c.out
	w.ending.Do(func() {
		w.ended = make(chan struct{})
		end := func() {
			c.session.tell(c.id.tag(last), body)
			if c.session.outbox.busy() {
				c.session.holdup.ask() // a node that is closed next can ask no more
			}
			w.mu.Unlock()
			close(w.ended)
		}
		if w.mu.TryLock() {
			end()
			return
		}
		go func() {
			w.mu.Lock()
			end()
		}()
	})
	return w.ended
}

// stopped is called by the handler when the peer has closed the stream.
func (c *Conn) stopped() {
	c.out.gate.shut(errPeerClosed)
	c.endWrites(kindEnd, nil)
}
