//go:build cgo && linux && (amd64 || arm64)

package ucx

import (
	"encoding/binary"
	"fmt"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
	"github.com/spindle-go/spindle/plugins/ucx/internal/ucp"
)

const (
	// version is that of the addresses, notes, tags and tokens.
	version     = 1
	addressHead = 1 + 8

	noteHead = 36
	// maxInline is the most bytes that travel in a request or its answer. More go as
	// a tagged message.
	maxInline = ucp.MaxMessage - noteHead
)

var le = binary.LittleEndian

// The kind of a request is its plugins.OperationKind. These are the answers.
const (
	noteDone plugins.OperationKind = iota + 128
	noteRefused
)

// note is a request for an operation on the receiver's memory, or the answer.
type note struct {
	kind   plugins.OperationKind
	id     uint8  // the initiator's for the operation
	number uint16 // counts the requests, which UCX need not keep in order
	region uint64
	offset uint64
	// operand is an atomic operation's, or the length of a read or write.
	operand, compare uint64
}

func (n note) put(head *[noteHead]byte) []byte {
	b := le.AppendUint16(append(head[:0], byte(n.kind), n.id), n.number)
	return le.AppendUint64(le.AppendUint64(le.AppendUint64(le.AppendUint64(b, n.region), n.offset), n.operand), n.compare)
}

func parseNote(b []byte) (n note, data []byte, err error) {
	if len(b) < noteHead {
		return note{}, nil, fmt.Errorf("a note of %d bytes", len(b))
	}
	if b[1] >= bridge.MaxOperations {
		return note{}, nil, fmt.Errorf("a note about operation %d", b[1])
	}
	return note{
		kind: plugins.OperationKind(b[0]), id: b[1], number: le.Uint16(b[2:]),
		region: le.Uint64(b[4:]), offset: le.Uint64(b[12:]), operand: le.Uint64(b[20:]), compare: le.Uint64(b[28:]),
	}, b[noteHead:], nil
}

// tag is that of the request's bytes. Reads and writes differ, since both sides use
// the same ids.
func (n note) tag() uint64 { return uint64(n.kind)<<8 | uint64(n.id) }
