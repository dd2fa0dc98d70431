package stream

import (
	"encoding/binary"
	"fmt"

	"github.com/spindle-go/spindle"
)

const (
	version = 1

	mainSpace = "spindle/stream"
	// sweepSpace has credit of its own, so it works when mainSpace is held up.
	sweepSpace = "spindle/stream/sweep"

	// A stream's chunk is the length of its longest data message.
	minChunkBytes = 1 << 10
	maxChunkBytes = 64 << 10
	// A window begins at firstWindowBytes, and can grow to maxWindowBytes.
	firstWindowBytes = 256 << 10
	maxWindowBytes   = 4 << 20
)

// kind is the top four bits of a tag in mainSpace.
type kind uint8

// These are received, in order, by whoever reads the stream.
const (
	kindData   kind = iota
	kindEnd         // the last: the sender writes no more
	kindClose       // the last: nor does it read
	kindAccept      // the first, from the listener
	kindRefuse      // the last, from a listener that has not handed the stream out
)

// These go to the node's handler, so they act even if nobody reads.
const (
	kindOpen   kind = 8 + iota
	kindStop        // the sender reads no more, and waits for the last message
	kindCredit      // the sender has room for more bytes
)

// streamID is the rest of a tag. Its lowest bit is set if the side that holds or
// sends it has opened the stream, so the two sides' numbers never collide.
type streamID uint64

const (
	kindShift           = 60
	idMask              = 1<<kindShift - 1
	openedHere streamID = 1
)

var handlerKinds = spindle.Match{Tag: 1 << 63, Ignore: 1<<63 - 1}

func (id streamID) tag(k kind) spindle.Tag { return spindle.Tag(k)<<kindShift | spindle.Tag(id) }

// incoming matches the peer's messages of one kind.
func (id streamID) incoming(k kind) spindle.Match {
	return spindle.Match{Tag: (id ^ openedHere).tag(k)}
}

// readerKinds matches all that the peer sends to the stream's reader.
func (id streamID) readerKinds() spindle.Match {
	m := id.incoming(kindData)
	m.Ignore = 7 << kindShift
	return m
}

// parseTag returns the id as the receiver holds it.
func parseTag(tag spindle.Tag) (kind, streamID) {
	return kind(tag >> kindShift), streamID(tag&idMask) ^ openedHere
}

func encodeOpen(chunk int) []byte {
	return binary.LittleEndian.AppendUint32([]byte{version}, uint32(chunk))
}

func parseOpen(body []byte) (chunk int, why refusal) {
	if len(body) != 0 && body[0] != version {
		return 0, refusedVersion
	}
	if len(body) != 5 {
		return 0, refusedMalformed
	}
	n := binary.LittleEndian.Uint32(body[1:])
	if n < minChunkBytes || n > maxChunkBytes {
		return 0, refusedMalformed
	}
	return int(n), admitted
}

const creditBytes = 4

func appendCredit(body []byte, n int) []byte {
	return binary.LittleEndian.AppendUint32(body, uint32(n))
}

func parseCredit(body []byte) (n int, ok bool) {
	if len(body) != creditBytes {
		return 0, false
	}
	if n := binary.LittleEndian.Uint32(body); n != 0 && n <= maxWindowBytes {
		return int(n), true
	}
	return 0, false
}

// refusal says why a stream was not taken.
type refusal uint8

const (
	admitted refusal = iota
	refusedVersion
	refusedMalformed
	refusedNoListener
	refusedBinding
	refusedBacklog
	refusedNoRoom
	refusedUnaccepted
)

func (r refusal) encode() []byte { return []byte{version, byte(r)} }

func parseRefusal(body []byte) error {
	if len(body) != 0 && body[0] != version {
		return fmt.Errorf("the peer speaks version %d of the stream protocol, and this side %d", body[0], version)
	}
	if len(body) == 2 {
		switch refusal(body[1]) {
		case refusedNoListener:
			return fmt.Errorf("%w: the peer has none for this connection", ErrNoListener)
		case refusedBinding:
			return errBinding
		case refusedBacklog:
			return fmt.Errorf("%w: %d wait for the listener's Accept", ErrLimit, backlog)
		case refusedNoRoom:
			return errNoRoom
		case refusedUnaccepted:
			return fmt.Errorf("%w: it was closed before it accepted the stream", ErrNoListener)
		}
	}
	return fmt.Errorf("%w: a refusal without a known reason", errProtocol)
}
