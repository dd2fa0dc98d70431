package ibv

import (
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// CQ is a completion queue with a completion channel of its own.
//
// To sleep on it, call Arm, then Poll until it is empty, then wait for FD to be
// readable. A completion that comes after Arm makes it so even if Poll takes it.
type CQ struct {
	device          *Device
	handle, channel uintptr
	fd              int
}

// NewCQ makes a queue with room for depth completions. It must never overflow.
func (d *Device) NewCQ(depth int) (_ *CQ, err error) {
	q := &CQ{device: d}
	if q.channel, err = create("make a completion channel", d.lib.createChannel, val(d.context)); err != nil {
		return nil, err
	}
	q.fd = int(peek[cChannel](q.channel).fd)
	if err = unix.SetNonblock(q.fd, true); err == nil {
		q.handle, err = create("make a completion queue", d.lib.createCQ, val(d.context), val(depth), val(0), val(q.channel), val(0))
	}
	if err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

// FD is the channel's descriptor, which does not block. It stays the queue's.
func (q *CQ) FD() int { return q.fd }

// Poll moves completions to into, which is not empty, and returns their count.
func (q *CQ) Poll(into []Completion) (int, error) {
	n := poll(q.device.ops.poll, q.handle, into)
	if n < 0 {
		return 0, fmt.Errorf("poll a completion queue: the driver answers %d", n)
	}
	return n, nil
}

// Arm empties the channel, and asks for one event on it at the next completion.
func (q *CQ) Arm() error {
	for taken := true; taken; {
		var err error
		if taken, err = q.TakeEvent(); err != nil {
			return err
		}
	}
	if code := direct(q.device.ops.notify, q.handle, 0); code != 0 {
		return fmt.Errorf("arm a completion queue: %w", unix.Errno(max(code, -code)))
	}
	return nil
}

// Close frees the queue and its channel.
func (q *CQ) Close() error {
	if q == nil {
		return nil
	}
	lib := q.device.lib
	return errors.Join(destroy("free a completion queue", lib.destroyCQ, &q.handle),
		destroy("free a completion channel", lib.destroyChannel, &q.channel))
}

// Immediate returns the value that came with a receive, if one did.
func (c *Completion) Immediate() (uint32, bool) {
	return binary.BigEndian.Uint32(c.imm[:]), c.flags&withImmediate != 0
}

// Status is the outcome in a Completion.
type Status uint32

// The outcomes that have a cause worth telling.
const (
	Success          Status = 0
	statusLength     Status = 1
	statusProtection Status = 4
	statusFlushed    Status = 5
	statusInvalid    Status = 9
	statusAccess     Status = 10
	statusRemote     Status = 11
	statusRetries    Status = 12
	statusBusy       Status = 13
)

func (s Status) String() string {
	switch s {
	case Success:
		return "success"
	case statusLength:
		return "a message was too long for its buffer"
	case statusProtection:
		return "our card refused access to local memory"
	case statusFlushed:
		return "the queue pair has failed"
	case statusInvalid:
		return "the peer's card found a request invalid"
	case statusAccess:
		return "the peer's card refused access to its memory"
	case statusRemote:
		return "the peer's card failed"
	case statusRetries:
		return "the peer's card does not answer"
	case statusBusy:
		return "the peer has no receive posted"
	}
	return fmt.Sprintf("a request failed with ibv_wc_status %d", uint32(s))
}
