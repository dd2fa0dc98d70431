package ring

import (
	"sync/atomic"
)

// Duplex is one party's end of a segment. It has the data methods of a
// plugins.Link, and the same rules for concurrent use.
type Duplex struct {
	w writer
	_ [line]byte
	r reader
	_ [line]byte

	bell    func()
	failure atomic.Pointer[error]
}

// Init attaches d to a formatted segment. Exactly one of the two parties is
// first. bell wakes the other party; both halves call it, and it must not block.
func (d *Duplex) Init(segment []byte, first bool, bell func()) {
	out, in := 0, 1
	if !first {
		out, in = in, out
	}
	p := preambleOf(segment)
	key := p.key.Load() | 1 // positions are even, so no stamp is zero
	d.w = writer{side: newSide(area(segment, out), &p.directions[out], key), spared: firstPos, bulkSpared: firstPos}
	d.w.limit, d.w.bulkLimit = d.w.pos+ringBytes, d.w.bulkPos+bulkBytes
	d.w.wanted, d.w.bulkWanted = firstPos, firstPos
	d.r = reader{side: newSide(area(segment, in), &p.directions[in], key), reported: firstPos, due: firstPos}
	d.bell = bell
}

// side is what the writer and the reader of a direction each keep for
// themselves.
type side struct {
	records *records
	control *control
	key     uint64
	pos     uint64 // of the next record
	bulk    *[bulkBytes]byte
	bulkPos uint64
	area    []byte
}

func newSide(area []byte, c *control, key uint64) side {
	return side{records: (*records)(area), bulk: (*[bulkBytes]byte)(area[recordsBytes:]), area: area, control: c, key: key, pos: firstPos, bulkPos: firstPos}
}

// Fail makes Recv return err once it has returned what has arrived. The first
// error stays. Any goroutine may call it.
func (d *Duplex) Fail(err error) { d.failure.CompareAndSwap(nil, &err) }

// Arm asks the other party to ring the bell for the next frame and, if room is
// set, for room. It returns false if there is no need to wait.
//
// Each side stores its flag and then reads the other's position, and stores its
// position and then reads the other's flag, with a fence between. So at least
// one of them sees the other, and no wake-up is lost.
func (d *Duplex) Arm(room bool) bool {
	d.report()
	d.r.control.readerAsleep.Store(1)
	ready := d.r.ready()
	if room {
		d.w.control.writerAsleep.Store(1)
		ready = d.refresh(d.w.wanted, d.w.bulkWanted) || ready
	}
	if ready || d.failure.Load() != nil {
		d.Disarm()
		return false
	}
	return true
}

// Disarm withdraws the requests of Arm.
func (d *Duplex) Disarm() {
	take(&d.r.control.readerAsleep)
	take(&d.w.control.writerAsleep)
}

// take clears a flag and reports whether it was set. It reads first, so that
// the usual case leaves the line shared.
func take(flag *atomic.Uint32) bool { return flag.Load() != 0 && flag.Swap(0) != 0 }
