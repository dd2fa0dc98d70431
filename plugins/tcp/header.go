package tcp

import (
	"encoding/binary"
	"fmt"

	"github.com/spindle-go/spindle/plugins"
)

// On the wire a frame is a little-endian header and then its payload:
//
//	u32  payload length; the top bit marks a bulk frame
//	u32  Op
//	u64  Arg
const (
	headerBytes = 16
	bulkBit     = 1 << 31
	// maxBulkBytes is part of the format, so a turn can be tuned without
	// changing what a peer accepts.
	maxBulkBytes = 4 << 20

	_ = uint(maxBulkBytes - maxTurnBytes)
)

type header struct {
	plugins.Header
	length int
	bulk   bool
}

func (h header) put(b []byte) {
	word := uint32(h.length)
	if h.bulk {
		word |= bulkBit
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
		length: int(word &^ bulkBit),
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
	if h.bulk {
		return fmt.Errorf("tcp: the peer sent a bulk frame of %d bytes: want 1 to %d", h.length, maxBulkBytes)
	}
	return fmt.Errorf("tcp: the peer sent a frame of %d bytes: the limit is %d", h.length, plugins.MaxFrame)
}
