// Package ring carries frames between two parties that share a segment of
// memory: the part that the shm and self plugins have in common.
//
// Each direction has one writer and one reader, a ring of cache lines for
// records, and a bulk ring for payloads that are too long to lie in a record.
// A record starts with a stamp, which is written last: a random key plus the
// record's position. A small frame and the news of it thus arrive in one cache
// line, and nothing needs clearing: old payload passes for a stamp only if it
// guessed 63 random bits.
//
// The other party may write anything anywhere in the segment at any time. So
// each side keeps its own positions in private memory, and reads a length or
// the other's position once and checks it.
package ring

import (
	"crypto/rand"
	"encoding/binary"
	"sync/atomic"

	"github.com/spindle-go/spindle/internal/cpu"
	"github.com/spindle-go/spindle/plugins"
)

const (
	line        = cpu.LineBytes
	headerBytes = 24
	firstBytes  = line - headerBytes // payload that shares the header's line

	ringBytes = 128 << 10
	maxInline = 8 << 10
	// A record that starts near the end of the ring runs on into this slack
	// instead of wrapping.
	slackBytes = maxInline + line

	bulkBytes  = 1 << 20
	chunkBytes = 32 << 10

	// The reader reports its position after this many bytes of records.
	reportBytes = ringBytes / 8

	// Positions start shortly before they wrap, so that any busy link shows that
	// they can.
	firstPos = 1<<64 - bulkBytes

	// Areas start on a page boundary for every page size up to this.
	pageBytes = 64 << 10

	recordsBytes = (ringBytes + slackBytes + pageBytes - 1) / pageBytes * pageBytes
	areaBytes    = recordsBytes + bulkBytes

	// SegmentBytes is the size of a segment.
	SegmentBytes = pageBytes + 2*areaBytes
)

// A full ring must empty far enough for the reader to report, and a frame must
// fit behind the bytes that it skips at the end of the bulk ring.
const (
	_ = uint(ringBytes - reportBytes - slackBytes)
	_ = uint(bulkBytes - 2*plugins.MaxFrame)
)

// header starts a record. The payload follows, unless it is longer than
// maxInline: then it is the next piece of the bulk ring.
type header struct {
	stamp   uint64
	opLen   uint64 // Op in the low half, the payload's length in the high
	arg     uint64
	payload [firstBytes]byte
}

// control is one direction's shared state. Fields with different traffic lie
// two lines apart, because processors fetch lines in pairs.
type control struct {
	// The reader is done with everything before these positions.
	read, bulkRead atomic.Uint64
	_              [2*line - 16]byte
	// Set by a reader that wants the bell rung for the next record, and
	// cleared by the writer that rings it.
	readerAsleep atomic.Uint32
	_            [2*line - 4]byte
	// The same for a writer that waits for room.
	writerAsleep atomic.Uint32
	_            [2*line - 4]byte
}

// preamble is the start of a segment.
type preamble struct {
	directions [2]control
	key        atomic.Uint64
}

// Format prepares a zeroed segment of SegmentBytes, before it is shared.
func Format(segment []byte) {
	var key [8]byte
	_, _ = rand.Read(key[:]) // never fails
	p := preambleOf(segment)
	p.key.Store(binary.LittleEndian.Uint64(key[:]))
	for i := range p.directions {
		p.directions[i].read.Store(firstPos)
		p.directions[i].bulkRead.Store(firstPos)
	}
}

func area(segment []byte, direction int) []byte {
	return segment[pageBytes+direction*areaBytes:][:areaBytes]
}

// beyond reports whether position a is after b.
func beyond(a, b uint64) bool { return int64(a-b) > 0 }

func roundToLine(n uint64) uint64 { return (n + line - 1) &^ (line - 1) }

// placeBulk returns where n bytes lie in the bulk ring when the previous piece
// ended at pos, and where they end. Both sides compute it, so no offset is
// shared.
func placeBulk(pos, n uint64) (offset, end uint64) {
	offset = pos % bulkBytes
	if offset+n > bulkBytes {
		pos += bulkBytes - offset
		offset = 0
	}
	return offset, pos + roundToLine(n)
}
