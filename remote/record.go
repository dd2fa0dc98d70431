package remote

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/asynkron/protoactor-go/actor"
)

// A record refers to nothing that was sent before it. So it can be encoded
// before there is a connection, and dropped without harm to the next.

const maxHeaders = 1024

type recordKind uint8

const (
	kindMessage recordKind = iota + 1
	kindRequest            // a message with a sender
	kindWatch
	kindUnwatch
	kindTerminated
	kindStop
	kindSpawn
	kindSpawned
	kindLost // the tokens of lost connections, as in a hello
)

// control is any record but a message. What a kind does not use is zero.
type control struct {
	kind   recordKind
	serial uint64 // pairs a watch or a spawn with what ends it
	code   uint8  // an actor.TerminatedReason, or a spawnStatus
	id     string // an actor's id, or the name to spawn
	text   string // the kind to spawn, why that failed, or tokens
}

func (r control) append(dst []byte) []byte {
	dst = binary.AppendUvarint(append(dst, byte(r.kind)), r.serial)
	dst = binary.AppendUvarint(dst, uint64(r.code))
	return appendText(appendText(dst, r.id), r.text)
}

func (c *cursor) control(kind recordKind) control {
	return control{
		kind:   kind,
		serial: c.number(math.MaxUint64),
		code:   uint8(c.number(math.MaxUint8)),
		id:     string(c.name()),
		text:   string(c.name()),
	}
}

// head is a message's record up to its headers. It points into the frame.
type head struct {
	target, senderID             []byte
	targetRequest, senderRequest uint32
	hasSender                    bool
	senderAddress                []byte // empty for that of the node that sent the record
	codec, typeName              []byte // no codec means protobuf
}

// appendHead writes a sender at the address own without it.
func appendHead(dst []byte, target, sender *actor.PID, own, codec, typeName string) ([]byte, error) {
	longest := max(len(target.Id), len(sender.GetId()), len(sender.GetAddress()), len(typeName))
	if longest > maxName {
		return dst, fmt.Errorf("an id, address or type name has %d bytes, and the limit is %d", longest, maxName)
	}
	if sender == nil {
		dst = appendID(append(dst, byte(kindMessage)), target)
	} else {
		dst = appendID(appendID(append(dst, byte(kindRequest)), target), sender)
		if sender.Address == own || sender.Address == noHost {
			dst = appendText(dst, "")
		} else {
			dst = appendText(dst, sender.Address)
		}
	}
	return appendText(appendText(dst, codec), typeName), nil
}

func appendID(dst []byte, pid *actor.PID) []byte {
	return binary.AppendUvarint(appendText(dst, pid.Id), uint64(pid.RequestId))
}

func (c *cursor) head(kind recordKind, h *head) {
	h.target, h.targetRequest = c.name(), uint32(c.number(math.MaxUint32))
	if h.hasSender = kind == kindRequest; h.hasSender {
		h.senderID, h.senderRequest = c.name(), uint32(c.number(math.MaxUint32))
		h.senderAddress = c.name()
	}
	h.codec, h.typeName = c.name(), c.name()
}

func appendHeaders(dst []byte, headers map[string]string) ([]byte, error) {
	if len(headers) == 0 {
		return append(dst, 0), nil
	}
	if len(headers) > maxHeaders {
		return dst, fmt.Errorf("it has %d headers, and the limit is %d", len(headers), maxHeaders)
	}
	dst = binary.AppendUvarint(dst, uint64(len(headers)))
	for key, value := range headers {
		dst = appendText(appendText(dst, key), value)
	}
	return dst, nil
}

func (c *cursor) headers() map[string]string {
	n := c.number(maxHeaders)
	if n == 0 {
		return nil
	}
	headers := map[string]string{}
	for ; n > 0 && !c.bad; n-- {
		key := string(c.text())
		headers[key] = string(c.text())
	}
	return headers
}

// A body's length has a fixed width, so that it can be filled in afterwards.
const bodyLengthSize = 4

func beginBody(dst []byte) []byte { return binary.LittleEndian.AppendUint32(dst, 0) }

func endBody(record []byte, start int) {
	binary.LittleEndian.PutUint32(record[start-bodyLengthSize:], uint32(len(record)-start))
}

func (c *cursor) body() []byte {
	length := c.take(bodyLengthSize)
	if c.bad {
		return nil
	}
	return c.take(uint64(binary.LittleEndian.Uint32(length)))
}
