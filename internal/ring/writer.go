package ring

import (
	"errors"
	"sync/atomic"

	"github.com/spindle-go/spindle/plugins"
)

var errPosition = errors.New("the peer's position in the ring is impossible")

// The writer claims lines before it needs them, claimLines at a time and
// aheadLines ahead, where a reader that keeps up does not take them back.
const (
	aheadLines = 16
	claimLines = 4
)

type writer struct {
	side
	// The rings are known to be free up to these positions. The reader's own
	// are read again only when that is not enough.
	limit, bulkLimit uint64
	// The limits that the last refused frame needed.
	wanted, bulkWanted uint64
	// The positions at the last Spare.
	spared, bulkSpared uint64
	fence              atomic.Uint32
	route              route
}

// Send writes one frame, unless the rings are full.
func (d *Duplex) Send(h plugins.Header, data []byte) plugins.Result {
	w := &d.w
	pos, n := w.pos, uint64(len(data))
	end := pos + line
	rec := w.records.header(pos)
	switch {
	case n <= firstBytes:
		if beyond(end, w.limit) && !d.refresh(end, w.bulkPos) {
			return plugins.Full
		}
		copy(rec.payload[:], data)
	case n <= maxInline:
		end = pos + roundToLine(headerBytes+n)
		if beyond(end, w.limit) && !d.refresh(end, w.bulkPos) {
			return plugins.Full
		}
		// The reader polls the first line, so that is written last.
		copy(w.records[offsetOf(pos)+line:], data[firstBytes:])
		rec.payload = [firstBytes]byte(data)
	default:
		if !d.writeBulk(data) {
			return plugins.Full
		}
	}
	rec.opLen = uint64(h.Op) | n<<32
	rec.arg = h.Arg
	publish(&rec.stamp, w.key+pos)
	w.pos = end
	w.fence.Store(0)
	if take(&w.control.readerAsleep) {
		d.bell()
	}
	if end%(claimLines*line) == 0 && !beyond(end+(aheadLines+claimLines)*line, w.limit) {
		w.records.claim(end+aheadLines*line, claimLines)
	}
	return plugins.Sent
}

// SendBulk writes one chunk of data, small enough that the reader copies it out
// while the next is copied in.
func (d *Duplex) SendBulk(h plugins.Header, data []byte) int {
	data = data[:min(len(data), chunkBytes)]
	if d.Send(h, data) == plugins.Full {
		return 0
	}
	return len(data)
}

// Flush has nothing to do, because nothing is ever held.
func (d *Duplex) Flush() bool { return true }

func (d *Duplex) writeBulk(data []byte) bool {
	w := &d.w
	offset, end := placeBulk(w.bulkPos, uint64(len(data)))
	if (beyond(w.pos+line, w.limit) || beyond(end, w.bulkLimit)) && !d.refresh(w.pos+line, end) {
		return false
	}
	w.route.copy(w.bulk[offset:], data)
	w.bulkPos = end
	return true
}

// refresh reads the reader's positions, and reports whether the rings are now
// free up to end and bulkEnd.
func (d *Duplex) refresh(end, bulkEnd uint64) bool {
	w := &d.w
	read, bulkRead := w.control.read.Load(), w.control.bulkRead.Load()
	if w.pos-read > ringBytes || w.bulkPos-bulkRead > bulkBytes {
		d.Fail(errPosition)
		return false
	}
	w.limit, w.bulkLimit = read+ringBytes, bulkRead+bulkBytes
	w.wanted, w.bulkWanted = end, bulkEnd
	return !beyond(end, w.limit) && !beyond(bulkEnd, w.bulkLimit)
}

// Spare returns the memory that this side writes, if it has been used since the
// last call and the reader is done with all of it. The caller may zero it
// before it sends again. Otherwise Spare returns nil.
func (d *Duplex) Spare() []byte {
	const worthwhile = 4 << 10
	w := &d.w
	if w.pos-w.spared < worthwhile && w.bulkPos == w.bulkSpared || w.control.read.Load() != w.pos {
		return nil
	}
	w.spared, w.bulkSpared = w.pos, w.bulkPos
	return w.area
}
