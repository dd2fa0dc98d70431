package ring

import (
	"fmt"
	"sync/atomic"

	"github.com/spindle-go/spindle/plugins"
)

type reader struct {
	side
	due      uint64 // the position from which the next Recv reports
	reported uint64
	frame    plugins.Frame
}

func (r *reader) ready() bool {
	return atomic.LoadUint64(&r.records.header(r.pos).stamp) == r.key+r.pos
}

// Recv returns the next frame, which lies in the segment, or nil.
func (d *Duplex) Recv() (*plugins.Frame, error) {
	r := &d.r
	if beyond(r.pos, r.due) {
		d.report()
	}
	if !r.ready() {
		// The failure is read first: whatever was sent before it is then seen.
		if err := d.failure.Load(); err != nil && !r.ready() {
			return nil, *err
		}
		return nil, nil
	}
	rec := r.records.header(r.pos)
	opLen := atomic.LoadUint64(&rec.opLen)
	n := opLen >> 32
	r.frame.Op, r.frame.Arg = uint32(opLen), rec.arg
	if n > maxInline {
		return d.readBulk(n)
	}
	if n > firstBytes {
		r.records.fetch(r.pos+line, 1) // while the engine looks at the header
	}
	r.frame.Data = r.records[offsetOf(r.pos)+headerBytes:][:n]
	r.pos += roundToLine(headerBytes + n)
	return &r.frame, nil
}

func (d *Duplex) readBulk(n uint64) (*plugins.Frame, error) {
	r := &d.r
	if n > plugins.MaxFrame {
		d.Fail(fmt.Errorf("a frame in the ring claims %d bytes; the limit is %d", n, plugins.MaxFrame))
		return nil, *d.failure.Load()
	}
	offset, end := placeBulk(r.bulkPos, n)
	r.frame.Data = r.bulk[offset:][:n]
	r.bulkPos = end
	r.due = r.pos
	r.pos += line
	return &r.frame, nil
}

// report gives the space of every frame returned so far back to the writer.
func (d *Duplex) report() {
	r := &d.r
	if r.reported == r.pos {
		return
	}
	r.reported, r.due = r.pos, r.pos+reportBytes
	r.control.bulkRead.Store(r.bulkPos)
	r.control.read.Store(r.pos)
	if take(&r.control.writerAsleep) {
		d.bell()
	}
}
