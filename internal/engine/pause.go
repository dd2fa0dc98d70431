package engine

import (
	"errors"

	"github.com/spindle-go/spindle/internal/wire"
)

// A connection outlives its links. Without one, all its state stays as it is:
// receives take what is queued, and sends wait.

// pause is how far a connection has come towards giving up its link in order.
// Each side finishes the transfers and operations that it has begun, starts no
// more, and sends Pause, after which it sends only heartbeats and answers. A side
// that has sent one and seen one has nothing on the link in either direction.
type pause struct {
	pausing, pauseSent, pauseSeen bool
	renews                        wire.Flags // of our Pause
}

// Pause starts to give up the link, unless the connection is closing. The owner
// hears Unlinked when that is done.
func (c *Conn) Pause() error {
	c.e.lock()
	defer c.e.unlock()
	if c.sendErr == nil && (c.link != nil || !c.started) {
		c.pausing = true
		c.transmit()
	}
	return c.sendErr
}

// RenewPause is Pause for the link that the next Start brings, on behalf of a
// suspension that is older than that link.
func (c *Conn) RenewPause() {
	c.e.lock()
	defer c.e.mu.Unlock()
	c.pausing, c.renews = true, wire.Renewed
}

// PauseWasRenewed reports whether the peer's last Pause came from its RenewPause.
func (c *Conn) PauseWasRenewed() bool {
	c.e.lock()
	defer c.e.mu.Unlock()
	return c.peerRenewed
}

// Unpause takes Pause back, and reports whether it could.
func (c *Conn) Unpause() bool {
	c.e.lock()
	defer c.e.unlock()
	if c.pauseSent || c.pauseSeen || c.link == nil && c.started {
		return false
	}
	c.pause = pause{}
	c.transmit()
	return true
}

// Flowing reports whether the connection has a link, and is not giving it up.
func (c *Conn) Flowing() bool {
	c.e.lock()
	defer c.e.mu.Unlock()
	return c.link != nil && !c.pausing
}

func (c *Conn) acceptPause(flags wire.Flags) error {
	if c.pauseSent && c.pauseSeen {
		// A link broke just as it was given up: the peer finished that pause, and
		// this is its next.
		c.pause = pause{}
	}
	if c.pauseSeen || c.finSeen && !c.pauseSent {
		return errors.New("a pause out of turn")
	}
	c.pausing, c.pauseSeen, c.peerRenewed = true, true, flags&wire.Renewed != 0
	c.transmit()
	c.letGoIfDone()
	return nil
}

// pauseIfDue is called with tx held, when every control frame has gone.
func (c *Conn) pauseIfDue() {
	if c.pausing && c.streams.len == 0 && !c.gpu.sending() && !c.card.offering() && !c.access.underWay() && c.closeHandles() {
		c.pauseSent = c.put(wire.Op(wire.Pause, c.renews, 0), 0, nil)
	}
}

// Break takes the link away, for the owner to replace with one that carries on
// where it stopped. The owner hears Unlinked, unless there was no link.
func (c *Conn) Break(cause error) {
	c.e.lock()
	defer c.e.unlock()
	if c.takeInAll(); c.link != nil {
		c.unlink(cause)
	}
}

func (c *Conn) unlink(cause error) {
	c.dropLink()
	if cause == nil {
		c.pause = pause{}
	}
	c.owner.Unlinked(cause)
}

func (c *Conn) dropLink() {
	c.tx.Lock()
	card := c.card
	if card != nil {
		card.Halt()
	}
	c.link, c.filler, c.passer, c.card, c.clear, c.held = nil, nil, nil, nil, false, false
	c.tx.Unlock()
	c.e.unwatch(c)
	c.e.drop(c)
	c.dropExtensions(card)
	c.outgoing, c.stalled, c.onlyReaping = false, false, false
}

// want tells the owner, once, that a connection which has never had a link
// needs one.
func (c *Conn) want() {
	if !c.started && !c.wanted && !c.ended {
		c.wanted = true
		c.owner.Wanted()
	}
}
