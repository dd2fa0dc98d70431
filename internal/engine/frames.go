package engine

import (
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// A link's turn ends after this many frames or bytes.
const (
	turnFrames = 64
	turnBytes  = 256 << 10
)

// receive takes one turn's frames from the link, and reports whether there were
// any other than heartbeats. If handle is set it may run handlers, and so
// release mu.
func (c *Conn) receive(handle bool) bool { return !c.throttled && c.receiveTurn(handle) }

func (c *Conn) receiveTurn(handle bool) (worked bool) {
	e := c.e
	driver, runs := e.driver, e.handling.runs
	handle = handle && driver != nil
	for n, bytes := 0, 0; n < turnFrames && bytes < turnBytes && c.link != nil; n++ {
		f, err := c.link.Recv()
		if f == nil {
			if err != nil {
				c.linkFailed(err)
			}
			break
		}
		raceReceive()
		worked = worked || wire.Kind(f.Op) != wire.Heartbeat
		bytes += len(f.Data)
		for f != nil {
			c.accept(f, handle && e.handling.runs-runs < 4*turnFrames)
			f, c.next = c.next, nil
		}
		// What follows is best left in the link for the caller's next receive.
		if handle && (e.driver != driver || driver.ready || e.handling.runs-runs >= turnFrames) {
			break
		}
	}
	return worked
}

// accept acts on one frame, and ends the connection if it breaks the protocol.
func (c *Conn) accept(f *plugins.Frame, handle bool) {
	var err error
	if kind, _, number := wire.ParseOp(f.Op); kind != wire.Eager {
		c.frames++
		err = c.acceptOther(f)
	} else if l := laneAt(c.inLanes, number); l != nil && !l.peerRetired {
		err = l.acceptEager(f.Arg, f.Data, handle)
	} else {
		err = errUnknownSpace
	}
	if err == nil && c.controls.answers > maxAnswers {
		err = c.checkAnswers()
	}
	if err != nil {
		c.lose(fmt.Errorf("it broke the protocol: %w", err))
	}
}

var (
	errUnknownSpace = errors.New("a frame for a space that was never named")
	errAfterFin     = errors.New("a message after the last")
)

func (l *Lane) acceptEager(tag uint64, data []byte, handle bool) error {
	c := l.conn
	if c.closing {
		c.frames++
		return nil
	}
	if c.finSeen {
		return errAfterFin
	}
	if l.loan.bytes -= chargeFor(len(data)); l.loan.bytes < 0 {
		return errors.New("a message without credit")
	}
	c.received.add(len(data))

	var h *handler
	if r := l.claim(tag, len(data), false); r != nil {
		r.keep(data)
		r.received()
	} else if h = l.handlerAtOnce(tag, len(data), handle); h == nil {
		copy(l.enqueue(tag, len(data)).allocate(), data)
	}
	if l.loan.bytes < l.loan.low {
		l.replenish()
	}
	if h == nil {
		return nil
	}
	c.next = l.runHandlers(h, tag, c.e.private(data), turnFrames)
	return nil
}

func (c *Conn) acceptOther(f *plugins.Frame) error {
	kind, flags, number := wire.ParseOp(f.Op)
	switch kind {
	case wire.Data:
		return c.acceptData(f.Arg, f.Data)
	case wire.Announce, wire.Loaned, wire.Need, wire.Refund, wire.Retire:
		switch l := laneAt(c.inLanes, number); {
		case l == nil || l.peerRetired:
			return errUnknownSpace
		case c.closing:
			return nil
		case kind == wire.Announce:
			return l.acceptAnnouncement(f.Arg, flags, f.Data)
		case kind == wire.Loaned:
			return l.acceptLoaned(f.Arg, f.Data)
		case c.finSeen:
			return errAfterFin
		case kind == wire.Retire:
			return l.acceptRetire()
		case kind == wire.Need:
			return l.acceptNeed(f.Arg)
		default:
			return l.acceptRefund(f.Arg)
		}
	case wire.Credit, wire.Retired:
		switch l := laneAt(c.outLanes, number); {
		case l == nil:
			return errUnknownSpace
		case kind == wire.Retired:
			return l.acceptRetired()
		default:
			return l.acceptCredit(f.Arg, flags)
		}
	case wire.Pull:
		return c.acceptPull(f.Arg, flags, f.Data)
	case wire.Withdraw:
		return c.acceptWithdrawal(f.Arg)
	case wire.Space:
		return c.acceptSpace(number, f.Data)
	case wire.Heartbeat:
		return nil
	case wire.Ping:
		c.control(control{op: wire.Op(wire.Pong, 0, 0), arg: f.Arg})
		return nil
	case wire.Pong:
		return c.acceptPong(f.Arg)
	case wire.Pause:
		return c.acceptPause(flags)
	case wire.Closing, wire.Fin, wire.FinAck:
		return c.acceptFarewell(kind, f.Arg)
	case wire.Attach, wire.Detach, wire.Put, wire.Get, wire.Combine, wire.FetchCombine, wire.CompareSwap:
		return c.acceptOperation(f)
	case wire.Outcome:
		return c.acceptOutcome(wire.Verdict(f.Arg), f.Data)
	case wire.Revoke:
		return c.acceptRevoke(number)
	case wire.Buffer:
		return c.acceptBuffer(f.Arg, f.Data)
	case wire.Mapped:
		return c.acceptMapped(f.Arg, flags)
	case wire.Forget:
		return c.acceptForget(f.Arg)
	case wire.Offer:
		return c.acceptOffer(f.Arg, f.Data)
	case wire.Fetched:
		return c.acceptFetched(flags)
	case wire.Share:
		return c.acceptShare(f.Arg, f.Data)
	case wire.Copied:
		return c.acceptCopied(f.Arg, flags)
	case wire.Conclude:
		return c.acceptConclusion(f.Arg, flags)
	}
	return fmt.Errorf("a frame of unknown kind %d", kind)
}
