package engine

import (
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/internal/device"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// On one host, a large message goes from GPU to GPU. The sender shares a handle; the
// receiver opens it, copies, closes it and answers Copied; the sender concludes.
//
// The handle is closed first so that the buffer may be freed once its send has
// completed. And only Conclude shows that the send had not ended during the copy, as
// by an abort, after which the buffer may have held anything.

// minShareBytes is the length from which a message is worth opening a handle.
const minShareBytes = 4 << 20

// Such a message is never pushed, so its sender hears where it is to go.
const _ = uint(minShareBytes - maxPushBytes - 1)

// shareState is how far a transfer has come that way.
type shareState uint8

const (
	shareNone    shareState = iota // frames or the hardware have to do
	shareWanted                    // the Pull has said ToDevice
	shareReady                     // the sender has the handle
	shareCopying                   // Share is unanswered
	shareCopied                    // the receiver waits for Conclude
)

// mayShare reports whether handles may pass, either way. One opens a whole allocation,
// for writing too, and cannot be taken back.
func (c *Conn) mayShare() bool {
	link, checks := c.passer.(plugins.UserChecker)
	return c.gpu.known && c.passer != nil && (c.gpu.sameUser || checks && link.SameUser())
}

// export returns the encoded wire.Shared of b, or nil if it cannot be shared.
func export(b device.Buffer) []byte {
	domain := b.Driver().Domain()
	if domain == "" {
		return nil
	}
	a, err := b.Driver().Export(b.Pointer(), b.Len())
	if err != nil {
		return nil
	}
	return wire.Shared{Offset: int(b.Pointer() - a.Base), Length: b.Len(), Domain: domain, Handle: a.Handle}.Append(nil)
}

// open maps a peer's allocation, and returns its base. Like unmap, it is for a job's run.
func (cp *copier) open(s wire.Shared) (uintptr, error) {
	if s.Domain != cp.driver.Domain() {
		return 0, errors.New("the peer's GPU is of another domain")
	}
	base, size, err := cp.driver.Open(s.Handle)
	if err == nil && s.Length > size-s.Offset {
		cp.unmap(base)
		err = fmt.Errorf("%d bytes at offset %d of an allocation of %d", s.Length, s.Offset, size)
	}
	return base, err
}

func (cp *copier) unmap(base uintptr) {
	if err := cp.driver.Unmap(base); err != nil {
		cp.e.opts.Logger.Warn().Err(err).Msg("cannot close a handle of a peer's GPU memory")
	}
}

func (c *Conn) noteUnshared(err error) {
	c.e.opts.Logger.Debug().Err(err).Str("peer", c.peer).Msg("cannot copy straight from or to a peer's memory, so frames carry it")
}

// putShare reports whether it has seen to r's turn.
func (c *Conn) putShare(r *Request) bool {
	d, n := r.dev, r.sender.Left()
	switch {
	case d.share == shareNone || !c.mayShare():
		d.share = shareNone
		return false
	case d.share == shareWanted:
		r.setAside(&c.gpu.waiting)
		var exports []byte
		d.do(c, job{run: func() error { exports = export(d.Slice(0, n)); return nil }}, func(error) {
			if d.share, d.exports = shareReady, exports; exports == nil {
				d.share = shareNone
			}
			if !d.ended {
				c.resumeSend(r)
			}
		})
	case c.put(wire.Op(wire.Share, 0, 0), r.id, d.exports):
		r.sender.Sent(0) // it cannot be withdrawn any more
		d.share, r.offered = shareCopying, n
		r.setAside(&c.gpu.waiting)
		c.progress++
	}
	return true
}

func (c *Conn) acceptShare(id uint64, body []byte) error {
	s, err := wire.ParseShared(body)
	t := c.inbound[id]
	switch {
	case err != nil:
		return err
	case c.answers.queue.len() > maxAnswers:
		return errNotReading
	case t == nil:
		c.answerShare(id, wire.Refused)
		return c.unknownTransfer()
	case t.share != shareWanted || t.Moved()+t.offered != 0 || s.Length != t.Left():
		return errors.New("GPU memory was shared out of turn")
	}
	_, _ = t.Piece(0) // it has been pulled, and cannot be withdrawn any more
	t.share = shareCopying
	c.pieces++
	d := t.device()
	cp := c.e.copier(d.Driver())
	d.do(c, job{run: func() error {
		base, err := cp.open(s)
		if err != nil {
			return err
		}
		defer cp.unmap(base)
		return awaitCopy(cp.driver.Move(d.Pointer(), base+uintptr(s.Offset), s.Length))
	}}, func(err error) {
		state, flags := shareCopied, wire.Flags(0)
		if err != nil {
			c.noteUnshared(err)
		}
		if err != nil || d.ended {
			state, flags = shareNone, wire.Refused
		}
		if !d.ended { // or t is no more
			t.share = state
		}
		c.pieces++
		c.answerShare(id, flags)
	})
	return nil
}

func (c *Conn) answerShare(id uint64, flags wire.Flags) {
	c.answer(answer{op: wire.Op(wire.Copied, flags, 0), verdict: wire.Verdict(id)})
}

func (c *Conn) acceptCopied(id uint64, flags wire.Flags) error {
	r := c.outbound[id]
	if r == nil || r.dev == nil || r.dev.share != shareCopying {
		return errors.New("an answer to no share")
	}
	r.dev.share, r.offered = shareNone, 0
	c.progress++
	c.wantTurn()
	switch {
	case flags&wire.Refused == 0:
		c.control(control{op: wire.Op(wire.Conclude, 0, 0), arg: id})
		c.tx.Lock()
		c.advance(r, r.sender.Left())
		c.tx.Unlock()
	case c.peerClosing:
		c.failTransfer(r)
	default:
		r.setAside(&c.streams)
	}
	return nil
}

// dropShares stops waiting for a peer that has gone. It only reads the buffers.
func (c *Conn) dropShares() {
	for _, r := range c.outbound {
		if r.dev != nil && r.dev.share == shareCopying {
			r.offered = 0
		}
	}
}
