package bridge

import (
	"slices"

	"github.com/spindle-go/spindle/plugins"
)

type inbox struct {
	packets    [window]Event // by number; Data is nil in a free place
	next, told uint16        // the packet to read, and what the peer knows of that
	owed       bool          // the peer needs to be told
	count      uint64        // of all packets

	reading bool   // packet next has been begun
	rest    []byte // of that
	partial []byte // the start of a record that spans packets
	frame   plugins.Frame
}

// ready reports whether there are bytes that Recv has not looked at.
func (in *inbox) ready() bool {
	if !in.reading {
		return in.packets[in.next%window].Data != nil
	}
	return len(in.rest) != 0 || in.packets[(in.next+1)%window].Data != nil
}

// arrive takes a packet's credit, and puts it in its place.
func (l *link) arrive(e Event) {
	in, o := &l.in, &l.out
	in.count++
	if len(e.Data) < packetHead {
		l.endpoint.Release(e.ID)
		l.violation("a packet of %d bytes", len(e.Data))
		return
	}
	number, freed := le.Uint16(e.Data), le.Uint16(e.Data[2:])
	// Credit that a later packet has overtaken counts backwards.
	if gain := int16(freed - o.freed); gain > int16(o.next-o.freed) {
		l.violation("credit for packets that were not sent")
	} else if gain > 0 {
		o.freed = freed
	}
	switch place := &in.packets[number%window]; {
	case len(e.Data) == packetHead:
		l.endpoint.Release(e.ID)
	case number-in.next >= window || place.Data != nil:
		l.endpoint.Release(e.ID)
		l.violation("packet %d is not due, with %d read", number, in.next)
	default:
		*place = e
	}
	l.checkFarewell()
}

func (l *link) Recv() (*plugins.Frame, error) {
	l.mu.Lock()
	f, err := l.recv()
	l.mu.Unlock()
	return f, err
}

func (l *link) recv() (*plugins.Frame, error) {
	in := &l.in
	for polls := 0; ; {
		if len(in.rest) != 0 {
			if f := l.record(); f != nil {
				return f, nil
			}
		}
		if in.reading {
			l.release()
		}
		if p := &in.packets[in.next%window]; p.Data != nil {
			in.reading, in.rest = true, p.Data[packetHead:]
		} else if polls++; polls > Slots || !l.poll() {
			return nil, l.err
		}
	}
}

func (l *link) release() {
	in := &l.in
	p := &in.packets[in.next%window]
	l.endpoint.Release(p.ID)
	p.Data, in.reading = nil, false
	if in.next++; in.next-in.told >= window/2 {
		in.owed = true
		l.giveCredit()
	}
}

// record returns the next frame, or nil when it has used up the packet.
func (l *link) record() *plugins.Frame {
	in := &l.in
	if len(in.partial) == 0 && len(in.rest) >= recordHead {
		if h, size := parseRecord(in.rest); size <= min(len(in.rest)-recordHead, plugins.MaxFrame) {
			in.frame.Header, in.frame.Data = h, in.rest[recordHead:][:size:size]
			in.rest = in.rest[recordHead+size:]
			return &in.frame
		}
	}
	if !in.gather(recordHead) {
		return nil
	}
	h, size := parseRecord(in.partial)
	if size > plugins.MaxFrame {
		// The head stays in partial, so that nothing after it is read either.
		in.rest = nil
		l.violation("a frame of %d bytes", size)
		return nil
	}
	if !in.gather(recordHead + size) {
		return nil
	}
	in.frame.Header, in.frame.Data = h, in.partial[recordHead:]
	in.partial = in.partial[:0]
	return &in.frame
}

// gather reports whether partial has, or could be given, size bytes.
func (in *inbox) gather(size int) bool {
	if lack := size - len(in.partial); lack > 0 {
		n := min(lack, len(in.rest))
		in.partial, in.rest = append(slices.Grow(in.partial, lack), in.rest[:n]...), in.rest[n:]
	}
	return len(in.partial) >= size
}
