package datagram

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/spindle-go/spindle/plugins"
)

// The payloads of a link's data packets, end to end, are records: the length of a
// frame's data, its Op and Arg, and the data. Only the data may cross from one
// packet to the next.
const recordHeader = 16

// packetsFor is the most packets that a frame of this size adds.
func (l *link) packetsFor(size int) int {
	payload := l.mtu - headerSize
	return (recordHeader + size + payload - 1) / payload
}

// write appends a record. It fills up a packet that has yet to leave, so frames
// are coalesced exactly when they would have to wait anyway.
func (l *link) write(h plugins.Header, data []byte) {
	p := l.out.packets.tail
	if p == nil || p.fate != unsent || len(p.buf)+recordHeader+len(data) > l.mtu {
		p = l.newPacket(kindData)
	}
	p.buf = binary.LittleEndian.AppendUint32(p.buf, uint32(len(data)))
	p.buf = binary.LittleEndian.AppendUint32(p.buf, h.Op)
	p.buf = binary.LittleEndian.AppendUint64(p.buf, h.Arg)
	for {
		n := min(len(data), l.mtu-len(p.buf))
		p.buf = append(p.buf, data[:n]...)
		if data = data[n:]; len(data) == 0 {
			return
		}
		p = l.newPacket(kindData)
	}
}

// reader turns packets back into frames.
type reader struct {
	packet  *packet // being read; the last frame may lie in it
	rest    []byte  // what is left of it
	frame   plugins.Frame
	whole   []byte // gathers a frame that crosses packets
	missing int    // bytes of that frame
}

// next returns nil when the packet is used up.
func (r *reader) next() (*plugins.Frame, error) {
	if len(r.rest) == 0 {
		return nil, nil
	}
	if r.missing == 0 {
		if len(r.rest) < recordHeader {
			return nil, fmt.Errorf("the peer sent %d bytes of a frame's header: want %d", len(r.rest), recordHeader)
		}
		le := binary.LittleEndian
		size := le.Uint32(r.rest)
		if size > plugins.MaxFrame {
			return nil, fmt.Errorf("the peer sent a frame of %d bytes: want at most %d", size, plugins.MaxFrame)
		}
		r.frame.Header = plugins.Header{Op: le.Uint32(r.rest[4:]), Arg: le.Uint64(r.rest[8:])}
		if r.rest = r.rest[recordHeader:]; int(size) <= len(r.rest) {
			r.frame.Data, r.rest = r.rest[:size:size], r.rest[size:]
			return &r.frame, nil
		}
		r.whole, r.missing = slices.Grow(r.whole[:0], int(size)), int(size)
	}
	n := min(r.missing, len(r.rest))
	r.whole, r.rest, r.missing = append(r.whole, r.rest[:n]...), r.rest[n:], r.missing-n
	if r.missing != 0 {
		return nil, nil
	}
	r.frame.Data = r.whole
	return &r.frame, nil
}
