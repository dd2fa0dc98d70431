package engine

import (
	"errors"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/internal/shared"
	"github.com/spindle-go/spindle/internal/wire"
)

// A connection keeps buffers that the peer has mapped. A message in one costs a
// frame that names it. The borrower gives it back through the buffer's own header,
// so that costs no frame; and a lender with none free copies instead of waiting.

const (
	// minSharedLoan is the length from which that is quicker than a copy.
	minSharedLoan = 1 << 10
	// maxUnmapped is how many buffers may wait for the peer's answer.
	maxUnmapped = 16
	// loanCharge is what the frame costs in credit.
	loanCharge = wire.MaxBody + wire.MessageCharge
)

// lender is a connection's buffers. It is guarded by tx, and the counts are
// written under mu as well.
type lender struct {
	slots    []*loanBuffer
	free     list[loanBuffer]
	away     list[loanBuffer] // in the order of their sending
	bytes    int              // of all, and of those being made
	count    int              // likewise
	unmapped int              // likewise
	refused  bool             // the peer cannot map any on this link
	warned   bool             // that there was no room for another
	link     uint64           // counts the links that have gone
	body     [wire.MaxBody]byte
}

// loanBuffer is shared, or else private and serves one loan.
type loanBuffer struct {
	// turn rises when a loan is sent or released. Whoever raises it has the buffer,
	// and the next three fields.
	turn    atomic.Uint64
	lane    *Lane
	data    []byte
	private *buffer

	block *shared.Block // set once; nil if it is private

	// These are under tx.
	slot   int
	mapped bool   // the peer has answered
	stale  bool   // it cannot be sent in place, now or later
	sends  uint64 // it is away until the header counts as many returns
	sentIn uint64 // the turn of the last
	node   node[loanBuffer]
}

// sharedBuffer returns one for n bytes, or nil.
func (c *Conn) sharedBuffer(n int) *loanBuffer {
	ld := &c.lender
	c.tx.Lock()
	if c.passer == nil || ld.refused {
		c.tx.Unlock()
		return nil
	}
	b := ld.take(n)
	// Looking at the header of the only one that is away would be a cache miss
	// on the path of every message. With a second, Send does that afterwards.
	if b == nil && (ld.count > 1 || ld.bytes+bufferSize(n) > c.e.opts.LoanBudget) {
		ld.collect(ld.away.len)
		b = ld.take(n)
	}
	c.tx.Unlock()
	if b != nil {
		return b
	}
	return c.newSharedBuffer(n)
}

// take returns a free buffer that is not wasted on n bytes, the last freed first.
func (ld *lender) take(n int) *loanBuffer {
	for at := ld.free.tail; at != nil; at = at.prev {
		if b := at.value; len(b.block.Data) >= n && len(b.block.Data) <= max(2*n, 64<<10) {
			b.node.remove()
			return b
		}
	}
	return nil
}

// collect frees those of the oldest n that have been given back.
func (ld *lender) collect(n int) {
	for at := ld.away.head; n > 0; n-- {
		b := at.value
		if at = at.next; b.block.Returns() == b.sends {
			b.node.remove()
			ld.free.push(&b.node, b)
		}
	}
}

// bufferSize rounds n up, so that loans of about one size fit the same buffers.
func bufferSize(n int) int {
	step := max(1<<bits.Len(uint(n-1))/8, 4<<10)
	return (n + step - 1) / step * step
}

func (c *Conn) newSharedBuffer(n int) *loanBuffer {
	size := bufferSize(n)
	link, ok := c.reserveBuffer(size)
	if !ok {
		return nil
	}
	block, err := shared.New(size, true)

	e, ld := c.e, &c.lender
	e.lock()
	defer e.unlock()
	c.tx.Lock()
	defer c.tx.Unlock()
	var file uint64
	if err == nil && (ld.link != link || c.pausing || c.sendErr != nil) {
		err = errs.ErrClosed
	} else if err == nil {
		file, err = c.passer.SendFile(block.File)
	}
	if err != nil {
		if ld.link == link {
			ld.bytes, ld.count, ld.unmapped = ld.bytes-size, ld.count-1, ld.unmapped-1
		}
		if block != nil {
			c.discard(block)
		}
		return nil
	}
	block.CloseFile()
	b := &loanBuffer{block: block, slot: slices.Index(ld.slots, nil)}
	if b.slot < 0 {
		b.slot, ld.slots = len(ld.slots), append(ld.slots, nil)
	}
	ld.slots[b.slot] = b
	c.control(control{op: wire.Op(wire.Buffer, 0, 0), arg: uint64(b.slot), file: file, length: size})
	c.transmitLocked()
	return b
}

// reserveBuffer makes room for one, at the cost of free ones.
func (c *Conn) reserveBuffer(size int) (link uint64, ok bool) {
	e, ld := c.e, &c.lender
	e.lock()
	defer e.unlock()
	if ld.unmapped == maxUnmapped && c.link != nil {
		e.heat(c)
		c.receive(false)
	}
	c.tx.Lock()
	defer c.tx.Unlock()
	if c.passer == nil || c.pausing || c.sendErr != nil || ld.unmapped == maxUnmapped {
		return 0, false
	}
	full := func() bool { return ld.count == wire.MaxBuffers || ld.count != 0 && ld.bytes+size > e.opts.LoanBudget }
	c.forgetFree(full)
	if full() {
		if !ld.warned {
			ld.warned = true
			e.opts.Logger.Warn().Str("peer", c.peer).Int("buffers", ld.count).Int("bytes", ld.bytes).
				Msg("loans are copied while all shared buffers are in use: is a Release missing, or SPINDLE_LOAN_BUDGET too low?")
		}
		return 0, false
	}
	ld.bytes, ld.count, ld.unmapped = ld.bytes+size, ld.count+1, ld.unmapped+1
	return ld.link, true
}

// forgetFree gives up free buffers for as long as that is wanted, with mu and tx held.
func (c *Conn) forgetFree(wanted func() bool) {
	ld := &c.lender
	for at := ld.free.head; at != nil && wanted(); {
		b := at.value
		if at = at.next; b.mapped {
			b.node.remove()
			ld.slots[b.slot], ld.bytes, ld.count = nil, ld.bytes-len(b.block.Data), ld.count-1
			c.discard(b.block)
			c.control(control{op: wire.Op(wire.Forget, 0, 0), arg: uint64(b.slot)})
		}
	}
}

func (c *Conn) discard(block *shared.Block) {
	if err := block.Discard(); err != nil {
		c.e.opts.Logger.Error().Err(err).Str("peer", c.peer).Msg("cannot free a loan's buffer")
	}
}

func (c *Conn) acceptMapped(slot uint64, flags wire.Flags) error {
	ld := &c.lender
	c.tx.Lock()
	defer c.tx.Unlock()
	if slot >= uint64(len(ld.slots)) || ld.slots[slot] == nil || ld.slots[slot].mapped {
		return errors.New("an answer about a buffer that was not offered")
	}
	b := ld.slots[slot]
	b.mapped = true
	ld.unmapped--
	if flags&wire.Refused != 0 {
		ld.refused = true
		c.retire(b)
	}
	c.unblock()
	return nil
}

// retire takes b out of use. If it is lent, it goes when the loan ends.
func (c *Conn) retire(b *loanBuffer) {
	ld := &c.lender
	ld.slots[b.slot], ld.bytes, ld.count = nil, ld.bytes-len(b.block.Data), ld.count-1
	if b.stale = true; b.node.listed() {
		b.node.remove()
		c.discard(b.block)
	}
}

// dropBuffers is part of letting go of a link: the next knows none of them.
func (c *Conn) dropBuffers() {
	c.tx.Lock()
	for _, b := range c.lender.slots {
		if b != nil {
			c.retire(b)
		}
	}
	c.lender = lender{link: c.lender.link + 1}
	c.tx.Unlock()
	for _, s := range c.borrowed {
		s.unref()
	}
	c.borrowed = nil
	c.controls.remove(wire.Buffer, wire.Mapped, wire.Forget)
	c.unblock()
}
