package ibv

// This file has what only the datagram plugin needs.

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

// TakeEvent takes one event off the channel, and reports whether there was one.
// It may run beside Poll.
func (q *CQ) TakeEvent() (bool, error) {
	lib := q.device.lib
	for {
		switch errno := event(lib.getEvent, q.channel); errno {
		case 0:
			direct(lib.ackEvent, q.handle, 1)
			return true, nil
		case unix.EAGAIN:
			return false, nil
		case unix.EINTR:
		default:
			return false, fmt.Errorf("read a completion channel: %w", errno)
		}
	}
}

// Word returns four bytes of the region, to be watched while the card writes
// them. They must be aligned.
func (r *Region) Word(offset int) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer((*[4]byte)(r.mem[offset:])))
}
