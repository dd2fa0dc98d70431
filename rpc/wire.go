package rpc

import (
	"encoding/binary"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/spindle-go/spindle"
)

// Each direction has a space, so that both ends of a connection can be client and
// server. The bodies of long requests have a third, which the server's wildcard
// receive does not see.
const (
	requestSpace = "spindle/rpc"
	replySpace   = "spindle/rpc/reply"
	bodySpace    = "spindle/rpc/body"
)

const (
	version = 1
	// maxShort is the longest message that is received without being announced.
	// It is within the eager limit of shm and tcp, so that one usually arrives
	// whole.
	maxShort = 16 << 10
	// maxShortBody is what name, metadata and body of a short request may add up to.
	maxShortBody = maxShort - 16
	maxName      = 255
	maxMetadata  = 8 << 10
	maxText      = 8 << 10
	maxSlots     = 1 << 12

	_ = uint(maxShort - maxName - maxMetadata - 4*binary.MaxVarintLen64) // a head is short
	_ = uint(maxShort - maxName - maxText - binary.MaxVarintLen64)       // so is an error
	_ = uint(maxShort - maxSlots)                                        // and a goodbye
)

var buffers = sync.Pool{New: func() any { return new([maxShort]byte) }}

func newBuffer() *[maxShort]byte { return buffers.Get().(*[maxShort]byte) }

type kind uint8

// The kinds of message, as docs/rpc.md lists them. Every version keeps kindHello,
// kindReject and the layout of the tag, so that a mismatch can be reported.
const (
	kindHello kind = iota
	kindReject
	kindWelcome
	kindDraining
	kindLeave
	kindGoodbye
	kindShort
	kindLong
	kindProceed
	kindBody
	kindCancel
	kindExpire
	kindError
	kindBusy
)

// callID is the low 52 bits of a tag: a session (32), a turn (8) and a slot (12).
// The turn tells apart successive calls in one slot. It is 0 only in messages
// about the whole session.
type callID uint64

const (
	turnShift    = 12
	sessionShift = 20
	kindShift    = 52
	versionShift = 56
)

func newCallID(session uint32, turn uint8, slot int) callID {
	return callID(session)<<sessionShift | callID(turn)<<turnShift | callID(slot)
}

func (id callID) session() uint32 { return uint32(id >> sessionShift) }
func (id callID) turn() uint8     { return uint8(id >> turnShift) }
func (id callID) slot() int       { return int(id % maxSlots) }

func (id callID) tag(k kind) spindle.Tag {
	return version<<versionShift | spindle.Tag(k)<<kindShift | spindle.Tag(id)
}

// match selects the messages with this id, of any kind and version.
func (id callID) match() spindle.Match {
	return spindle.Match{Tag: spindle.Tag(id), Ignore: ^spindle.Tag(1<<kindShift - 1)}
}

// matchSession selects all the messages of id's session.
func (id callID) matchSession() spindle.Match {
	m := id.match()
	m.Ignore |= 1<<sessionShift - 1
	return m
}

func idOf(t spindle.Tag) callID     { return callID(t & (1<<kindShift - 1)) }
func kindOf(t spindle.Tag) kind     { return kind(t >> kindShift & 0xf) }
func versionOf(t spindle.Tag) uint8 { return uint8(t >> versionShift) }

var errMalformed = errors.New("a malformed message")

// head is the start of a request. The body follows in a short one, and the body's
// length in a long one.
type head struct {
	method   []byte
	metadata []byte
	timeout  time.Duration // 0 for none
	body     []byte        // of a short request
	length   int
}

func appendHead(dst []byte, method string, metadata []byte, timeout time.Duration) []byte {
	return binary.AppendUvarint(appendField(appendField(dst, method), metadata), uint64(timeout))
}

func (h *head) parse(k kind, data []byte) bool {
	var ok bool
	if h.method, data, ok = cutField(data); !ok || len(h.method) > maxName {
		return false
	}
	if h.metadata, data, ok = cutField(data); !ok || len(h.metadata) > maxMetadata || !walkMetadata(h.metadata, nil) {
		return false
	}
	timeout, n := binary.Uvarint(data)
	if n <= 0 || timeout > math.MaxInt64 {
		return false
	}
	h.timeout, data = time.Duration(timeout), data[n:]
	if k == kindLong {
		h.body = nil
		h.length, ok = parseLength(data)
		return ok
	}
	h.body, h.length = data, len(data)
	return true
}

func appendLength(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func parseLength(data []byte) (int, bool) {
	length, n := binary.Uvarint(data)
	return int(length), n > 0 && n == len(data) && length <= spindle.MaxMessage
}

func appendField[T ~string | ~[]byte](dst []byte, field T) []byte {
	return append(appendLength(dst, len(field)), field...)
}

func cutField(data []byte) (field, rest []byte, ok bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, nil, false
	}
	return data[n:][:length], data[n:][length:], true
}

func encodeMetadata(md Metadata) (data []byte) {
	for key, value := range md {
		data = appendField(appendField(data, key), value)
	}
	return data
}

// walkMetadata gives each pair to visit, unless that is nil, and reports whether
// data is well formed.
func walkMetadata(data []byte, visit func(key, value []byte)) bool {
	for len(data) != 0 {
		key, rest, hasKey := cutField(data)
		value, rest, hasValue := cutField(rest)
		if !hasKey || !hasValue {
			return false
		}
		if data = rest; visit != nil {
			visit(key, value)
		}
	}
	return true
}

func encodeError(err error) []byte { return encodeErrorAs(CodeOf(err), err) }

// encodeHandlerError is for a call that has started, which no code may deny.
func encodeHandlerError(err error) []byte {
	code := CodeOf(err)
	if code.neverStarted() {
		code = ErrFailed
	}
	return encodeErrorAs(code, err)
}

func encodeErrorAs(code Code, err error) []byte {
	text := err.Error()
	if e, ok := err.(*Error); ok && e.Method == "" { //nolint:errorlint // a wrapper's text is to be kept
		text = e.Message
	}
	if code == "" || len(code) > maxName {
		code = ErrFailed
	}
	return append(appendField(nil, code), text[:min(len(text), maxText)]...)
}

func parseError(data []byte) (*Error, bool) {
	code, text, ok := cutField(data)
	if !ok || len(code) == 0 || len(code) > maxName || len(text) > maxText {
		return nil, false
	}
	return &Error{Code: Code(code), Message: string(text)}, true
}
