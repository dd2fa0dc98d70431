package bridge

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/spindle-go/spindle/plugins"
)

// All numbers are little-endian.
//
// A packet begins with its number and the count of packets that its sender has
// released, 16 bits each. One with nothing after that only gives credit, and has no
// number. The rest of the others, in order, is one stream of records: a frame's Op,
// length and Arg, and its payload.
const (
	packetHead = 4
	recordHead = 16

	// window is the most numbered packets that the peer has not released. Credit goes
	// back by halves, so few packets of credit alone are ever on their way.
	window = 32
	spare  = 4

	leastPacket, mostPacket = 256, 1 << 20

	tokenHead = 3*8 + 1
)

var le = binary.LittleEndian

func putRecord(b []byte, h plugins.Header, size int) {
	le.PutUint32(b, h.Op)
	le.PutUint32(b[4:], uint32(size))
	le.PutUint64(b[8:], h.Arg)
}

func parseRecord(b []byte) (h plugins.Header, size int) {
	return plugins.Header{Op: le.Uint32(b), Arg: le.Uint64(b[8:])}, int(le.Uint32(b[4:]))
}

// token is what the peer needs for an operation on a region.
type token struct {
	mark, number, size uint64
	rights             plugins.Rights
	inner              []byte // the library's
}

func (t token) encode() []byte {
	b := make([]byte, 0, tokenHead+len(t.inner))
	b = le.AppendUint64(le.AppendUint64(le.AppendUint64(b, t.mark), t.number), t.size)
	return append(append(b, byte(t.rights)), t.inner...)
}

func parseToken(b []byte) (t token, ok bool) {
	if len(b) <= tokenHead {
		return t, false
	}
	return token{le.Uint64(b), le.Uint64(b[8:]), le.Uint64(b[16:]), plugins.Rights(b[24]), b[tokenHead:]}, true
}

const (
	version       = 1
	greetingBytes = 1 + 4 + 8 + 4
)

// greeting is each side's first note in the handshake. It ends with a checksum,
// because the libraries parse an address without checking it.
type greeting struct {
	maxPacket int
	mark      uint64
	address   []byte
}

func (g greeting) encode() []byte {
	b := le.AppendUint32([]byte{version}, uint32(g.maxPacket))
	b = append(le.AppendUint64(b, g.mark), g.address...)
	return le.AppendUint32(b, crc32.ChecksumIEEE(b))
}

func parseGreeting(b []byte) (greeting, error) {
	if len(b) != 0 && b[0] != version {
		return greeting{}, fmt.Errorf("the peer speaks version %d of this plugin, and we speak %d", b[0], version)
	}
	end := len(b) - 4
	if len(b) <= greetingBytes || crc32.ChecksumIEEE(b[:end]) != le.Uint32(b[end:]) {
		return greeting{}, errors.New("the peer's address is damaged")
	}
	g := greeting{maxPacket: int(le.Uint32(b[1:])), mark: le.Uint64(b[5:]), address: b[13:end]}
	if g.maxPacket < leastPacket || g.maxPacket > mostPacket {
		return greeting{}, fmt.Errorf("the peer's packets have %d bytes: want %d to %d", g.maxPacket, leastPacket, mostPacket)
	}
	return g, nil
}

// A word travels on the handshake's socket, followed by 64 bits: a region's number,
// or a count of packets, those that only give credit included.
type word uint8

const (
	wordAsleep   word = iota // I have received this many, and need a ring for the next
	wordRing                 // I have sent this many
	wordAsk                  // the same, and I am stalled: make progress, and answer
	wordAnswer               // I have made progress
	wordRecall               // stop using this region
	wordRecalled             // I have stopped
	wordFault                // my endpoint is broken
	wordBye                  // I have sent this many, and neither send nor receive more
	wordGot                  // I have them all
	wordLast                 // the socket is free after this

	wordBytes = 9
)
