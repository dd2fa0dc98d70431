package datagram

import "encoding/binary"

const (
	// version covers the handshake's notes and the datagrams.
	version    = 1
	headerSize = 40
	// span is how far a sender may run ahead of its oldest unacknowledged
	// datagram: as far as header.held can describe.
	span = 64
)

// serial is a counter that wraps. Two are compared by their distance.
type serial uint32

// firstSerial makes every link wrap early, so that wrapping is no rare event.
const firstSerial = ^serial(15)

func (s serial) since(t serial) int { return int(int32(s - t)) }

type kind uint8

// Every kind but kindAck has a sequence number, and is sent until it is acknowledged.
const (
	kindAck     kind = iota
	kindHello        // padded to the MTU, to prove that the path carries that much
	kindData         // records
	kindGoodbye      // the link's last
)

const flagUrgent = 1

// header opens every datagram. Whatever its kind, it tells all that its sender
// knows about the opposite direction.
type header struct {
	link   uint64 // the id that the recipient chose
	kind   kind
	urgent bool   // the sender waits for the acknowledgement
	seq    serial // of this datagram
	stamp  serial // of this transmission: a repeat has a new one

	ack   serial // the first datagram that is missing
	held  uint64 // bit i: datagram ack+i has arrived
	echo  serial // the latest stamp that has arrived
	room  uint16 // datagrams from ack on that will be stored
	share uint16 // datagrams that may be under way at once
}

func (h *header) put(b []byte) {
	le := binary.LittleEndian
	b[0], b[1], b[2], b[3] = version, byte(h.kind), 0, 0
	if h.urgent {
		b[2] = flagUrgent
	}
	le.PutUint16(b[4:], h.room)
	le.PutUint16(b[6:], h.share)
	le.PutUint64(b[8:], h.link)
	le.PutUint32(b[16:], uint32(h.seq))
	le.PutUint32(b[20:], uint32(h.stamp))
	le.PutUint32(b[24:], uint32(h.ack))
	le.PutUint32(b[28:], uint32(h.echo))
	le.PutUint64(b[32:], h.held)
}

// parseHeader reports false for what is no datagram of this version.
func parseHeader(b []byte) (header, bool) {
	if len(b) < headerSize || b[0] != version || kind(b[1]) > kindGoodbye || b[2] > flagUrgent || b[3] != 0 {
		return header{}, false
	}
	le := binary.LittleEndian
	return header{
		kind:   kind(b[1]),
		urgent: b[2] == flagUrgent,
		room:   le.Uint16(b[4:]),
		share:  le.Uint16(b[6:]),
		link:   le.Uint64(b[8:]),
		seq:    serial(le.Uint32(b[16:])),
		stamp:  serial(le.Uint32(b[20:])),
		ack:    serial(le.Uint32(b[24:])),
		echo:   serial(le.Uint32(b[28:])),
		held:   le.Uint64(b[32:]),
	}, true
}
