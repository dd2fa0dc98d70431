package engine

import (
	"errors"
	"fmt"
	"io"

	"github.com/spindle-go/spindle/internal/errs"
)

func (c *Conn) linkFailed(err error) {
	switch {
	case c.farewellDue():
		c.end(nil)
	case c.pauseSent && c.pauseSeen:
		c.unlink(nil) // the peer has let go first; its death would show on the socket
	case errors.Is(err, errs.ErrBroken):
		c.unlink(err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		c.lose(errors.New("it has exited or aborted the connection"))
	default:
		c.lose(fmt.Errorf("the link failed: %w", err))
	}
}

// Lose takes in what has arrived, and then ends the connection as lost unless
// that has ended it.
func (c *Conn) Lose(cause error) {
	c.e.lock()
	defer c.e.unlock()
	c.takeInAll()
	c.lose(cause)
}

func (c *Conn) takeInAll() {
	const maxTurns = 1 << 14 // more than a link holds, unless the peer keeps it filled
	for n := 0; n < maxTurns && c.takeIn(); n++ {
		c.transmit()
	}
	if c.farewellDue() {
		c.end(nil)
	}
}

// takeIn takes one turn's frames, and reports whether there were any.
func (c *Conn) takeIn() bool {
	before := c.heard()
	c.receiveTurn(false)
	return c.heard() != before
}

func (c *Conn) lose(cause error) {
	if c.ended {
		return
	}
	if c.settled {
		c.end(nil)
		return
	}
	// A loss must never pass for the io.EOF of an orderly close.
	if errors.Is(cause, io.EOF) {
		cause = errors.New(cause.Error())
	}
	err := fmt.Errorf("%w: %q: %w", errs.ErrPeerLost, c.peer, cause)
	if c.sendErr == nil {
		c.stopSending(err, err)
	}
	if c.recvErr == nil {
		c.reason = err
		c.stopReceiving(err)
	}
	c.end(err)
}

// Abort ends the connection at once, and discards unread messages.
func (c *Conn) Abort(cause error) {
	c.e.lock()
	defer c.e.unlock()
	c.abort(cause)
}

func (c *Conn) abort(cause error) {
	if !c.closing {
		c.closeLocally()
	}
	c.end(cause)
}

// end lets go of the link. sendErr and recvErr are set by now.
func (c *Conn) end(cause error) {
	if c.ended {
		return
	}
	c.ended = true
	c.dropLink()
	c.controls.fifo = fifo[control]{}
	c.failSends()

	c.result = cause
	if cause == nil && c.dropped != 0 {
		c.result = fmt.Errorf("%w: %q closed the connection before %d accepted messages could leave", errs.ErrClosed, c.peer, c.dropped)
	}
	completeAll(&c.flushes.pinged, c.result)
	completeAll(&c.flushes.waiting, c.result)
	c.drainIfEmpty()
	c.owner.Ended(cause)
}

func (c *Conn) drainIfEmpty() {
	if c.unread != 0 || c.drained {
		return
	}
	c.drained = true
	for _, l := range c.lanes {
		l.deliveringNode.remove()
		l.space.forget(l)
	}
	delete(c.e.conns, c.source)
	c.e.census.sent.include(c.sent) // without a link, nothing writes it any more
	c.e.census.received.include(c.received)
	c.owner.Drained()
}

// FinishEnding returns when no connection is halfway through its end. An end shows
// in requests and to the owner while the engine still works on it, under its lock. So
// whoever may have seen one calls this before relying on Ended and Drained.
func (e *Engine) FinishEnding() {
	e.lock()
	defer e.mu.Unlock()
}

// Result returns, once the connection has ended, nil if everything that was
// accepted has reached the peer, or else why not.
func (c *Conn) Result() error {
	c.e.lock()
	defer c.e.mu.Unlock()
	return c.result
}

// Err returns nil while the connection is open, and then why it is not.
func (c *Conn) Err() error {
	c.e.lock()
	defer c.e.mu.Unlock()
	return c.reason
}

// SendErr returns why sends fail, or nil.
func (c *Conn) SendErr() error {
	c.e.lock()
	defer c.e.mu.Unlock()
	return c.sendErr
}
