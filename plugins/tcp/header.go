package tcp

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle/plugins"
)

// On the wire a frame is a little-endian header and then its payload:
//
//	u32  payload length; bit 31 marks a bulk frame, and bit 30 a padded header
//	u32  Op
//	u64  Arg
const (
	headerBytes = 16
	bulkBit     = 1 << 31
	paddedBit   = 1 << 30
	// The kernel's copy runs at a third of its speed on AMD processors when the
	// destination lies 1 to 31 bytes past the source within a page. That is just
	// where a short header puts a page-aligned payload, as large Go slices are.
	// So a payload of padFromBytes or more has a header of paddedBytes.
	paddedBytes  = 64
	padFromBytes = 4 << 10
	// maxBulkBytes is part of the format, so a turn can be tuned without
	// changing what a peer accepts.
	maxBulkBytes = 4 << 20

	_ = uint(maxBulkBytes - maxTurnBytes)
)

type header struct {
	plugins.Header
	length       int
	bulk, padded bool
}

// endMarker follows the last frame of a link that returns its socket. It is not
// valid as a frame.
var endMarker = header{Header: plugins.Header{Op: 0xffffffff, Arg: 0x6b636162646e6168}, bulk: true}

func newHeader(h plugins.Header, length int, bulk bool) header {
	return header{Header: h, length: length, bulk: bulk, padded: length >= padFromBytes}
}

// size is the header's length on the wire.
func (h header) size() int {
	if h.padded {
		return paddedBytes
	}
	return headerBytes
}

func (h header) put(b []byte) {
	word := uint32(h.length)
	if h.bulk {
		word |= bulkBit
	}
	if h.padded {
		word |= paddedBit
		clear(b[headerBytes:paddedBytes])
	}
	_ = b[headerBytes-1]
	binary.LittleEndian.PutUint32(b, word)
	binary.LittleEndian.PutUint32(b[4:], h.Op)
	binary.LittleEndian.PutUint64(b[8:], h.Arg)
}

func parseHeader(b []byte) header {
	_ = b[headerBytes-1]
	word := binary.LittleEndian.Uint32(b)
	return header{
		Header: plugins.Header{Op: binary.LittleEndian.Uint32(b[4:]), Arg: binary.LittleEndian.Uint64(b[8:])},
		length: int(word &^ (bulkBit | paddedBit)),
		padded: word&paddedBit != 0,
		bulk:   word&bulkBit != 0,
	}
}

func (h header) valid() bool {
	if h.bulk {
		return h.length > 0 && h.length <= maxBulkBytes
	}
	return h.length <= plugins.MaxFrame
}

// violation describes a header that is not valid.
func (h header) violation() error {
	if h == endMarker {
		return errors.New("tcp: the peer sent bytes behind its end marker")
	}
	if h.bulk {
		return fmt.Errorf("tcp: the peer sent a bulk frame of %d bytes: want 1 to %d", h.length, maxBulkBytes)
	}
	return fmt.Errorf("tcp: the peer sent a frame of %d bytes: the limit is %d", h.length, plugins.MaxFrame)
}
