package verbs

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/ibv"
)

// version covers all that is in this file. docs/rdma.md describes it.
const version = 1

// The memory that a peer may write: a ring of bytes, the mark, and the proof of
// the handshake.
const (
	ringBytes  = 64 << 10
	markAt     = ringBytes
	proofAt    = markAt + 64
	wordBytes  = 8
	inboxBytes = proofAt + wordBytes
)

// A frame is a header and a payload, padded to the header's length. So only a
// payload can wrap around the ring's end.
const headerBytes = 16

func padded(n int) int { return (n + headerBytes - 1) &^ (headerBytes - 1) }

func putHeader(b []byte, h plugins.Header, size int) {
	binary.LittleEndian.PutUint32(b, uint32(size))
	binary.LittleEndian.PutUint32(b[4:], h.Op)
	binary.LittleEndian.PutUint64(b[8:], h.Arg)
}

// parseHeader takes a copy, which the peer cannot change.
func parseHeader(b [headerBytes]byte) (h plugins.Header, size int) {
	h = plugins.Header{Op: binary.LittleEndian.Uint32(b[4:]), Arg: binary.LittleEndian.Uint64(b[8:])}
	return h, int(binary.LittleEndian.Uint32(b[:]))
}

// mark tells the reader how far the ring is filled. It follows the bytes in a
// write of its own: a reliable queue pair executes writes in order, but may
// place the bytes of one in any order. For that reason too the mark carries a
// hash of itself, which exposes one that is half written.
type mark struct {
	units uint16 // bytes written, in units of headerBytes
	bells uint8  // marks written
	last  bool   // the writer has closed
}

func (m mark) word() uint64 {
	v := uint32(m.units) | uint32(m.bells)<<16
	if m.last {
		v |= 1 << 24
	}
	return uint64(v) | uint64(markHash(v))<<32
}

func parseMark(word uint64) (m mark, whole bool) {
	v := uint32(word)
	return mark{uint16(v), uint8(v >> 16), v>>24&1 != 0}, markHash(v) == uint32(word>>32)
}

// markHash of 0 is 0, so fresh memory holds the first mark.
func markHash(v uint32) uint32 {
	const golden = 0x9e3779b97f4a7c15
	x := uint64(v) * golden
	return uint32((x ^ x>>32) * golden >> 32)
}

// Each mark has an immediate value, which rings a bell: a completion that wakes
// the reader if it sleeps. A bell uses up a posted receive, so bells need credit
// as bytes do. Credit is an immediate value alone, and is sent only when a
// quarter of either window is due, which bounds the receives that it uses up.
const (
	bellWindow   = 64
	creditBytes  = ringBytes / 4
	creditBells  = bellWindow / 4
	receiveDepth = bellWindow + ringBytes/creditBytes + bellWindow/creditBells + 1 // and a farewell
)

// The top byte of an immediate value. Credit has bells in the next, and units
// in the lower two.
const (
	bellFrames = iota + 1
	bellCredit
	bellFarewell
)

// A mark's counters must not lap within a window.
const (
	_ = uint16(2 * ringBytes / headerBytes)
	_ = uint8(2 * bellWindow)
)

// offer is the first note of a handshake.
type offer struct {
	Version           uint8
	Address           [ibv.AddressBytes]byte
	QP, PSN           uint32
	ReadsOut, ReadsIn uint8
	Inbox             ibv.Remote
	// Proof is what the peer is to write at proofAt.
	Proof [wordBytes]byte
}

const max24Bits = 1<<24 - 1

func (o offer) encode() []byte {
	note, _ := binary.Append(nil, binary.LittleEndian, o) // Its size is fixed.
	return note
}

func parseOffer(note []byte) (o offer, err error) {
	if len(note) > 0 && note[0] != version {
		return o, fmt.Errorf("the peer speaks version %d of the verbs plugin, and we speak %d: use one release on both", note[0], version)
	}
	// Queue pairs 0 and 1 manage the fabric.
	n, err := binary.Decode(note, binary.LittleEndian, &o)
	if err != nil || n != len(note) || o.QP < 2 || o.QP > max24Bits || o.PSN > max24Bits || o.ReadsOut == 0 || o.ReadsIn == 0 {
		return o, errors.New("the peer's offer of a queue pair is malformed")
	}
	return o, nil
}

// token describes a region to the peer.
type token struct {
	rights plugins.Rights
	start  ibv.Remote
	size   uint64
}

const tokenBytes = 22

func (t token) encode() []byte {
	b := append(make([]byte, 0, tokenBytes), version, byte(t.rights))
	b = binary.LittleEndian.AppendUint64(b, t.start.Addr)
	b = binary.LittleEndian.AppendUint32(b, t.start.Key)
	return binary.LittleEndian.AppendUint64(b, t.size)
}

func parseToken(b []byte) (token, error) {
	if len(b) != tokenBytes || b[0] != version {
		return token{}, fmt.Errorf("the peer's token is not one of version %d of the verbs plugin", version)
	}
	start := ibv.Remote{Addr: binary.LittleEndian.Uint64(b[2:]), Key: binary.LittleEndian.Uint32(b[10:])}
	return token{plugins.Rights(b[1]), start, binary.LittleEndian.Uint64(b[14:])}, nil
}
