package pubsub

import (
	"encoding/binary"
	"fmt"

	"github.com/spindle-go/spindle"
)

// A frame is one Spindle message. Its tag holds a version, a kind and the id that
// the subscriber gave its subscription. Every version keeps those three in their
// places, and answers another's hello with an end. docs/pubsub.md has the table.

// Acknowledgements have a space of their own, so that they never wait behind
// messages where both ends of a connection publish.
const (
	mainSpace = "spindle/pubsub"
	ackSpace  = "spindle/pubsub/ack"
)

const (
	version      = 1
	versionShift = 56
	kindShift    = 48
	idMask       = 1<<kindShift - 1

	// frameBytes is within the default eager limit of every plugin. So a frame
	// never needs the peer's help to leave, and a fixed buffer receives it.
	frameBytes     = 16 << 10
	maxWindowBytes = 1 << 30
	// With loneFrames unacknowledged, only full frames are sent. That is what
	// turns a burst into batches, with no timer: the subscriber acknowledges every
	// ackFrames, so the rest follows as soon as it has caught up.
	loneFrames = 64
	ackFrames  = loneFrames / 2
)

type kind uint8

// From the subscriber.
const (
	kindHello kind = 1 + iota
	kindChange
	kindAck
	kindBye
)

// From the publisher, with the top bit set. The next two are a class: they keep
// apart what different goroutines of the subscriber wait for.
const (
	kindWelcome kind = 0x80 + iota
	kindBatch
	kindLarge
	kindLastLarge
	kindPart
	kindGap
	kindEnd

	kindChanged  kind = 0xa0
	kindFarewell kind = 0xc0
)

const (
	directionMask spindle.Tag = 0x80 << kindShift
	classMask     spindle.Tag = 0xe0 << kindShift
)

func makeTag(k kind, id uint64) spindle.Tag {
	return spindle.Tag(version<<versionShift | uint64(k)<<kindShift | id)
}

func parseTag(tag spindle.Tag) (ver int, k kind, id uint64) {
	return int(tag >> versionShift), kind(tag >> kindShift), uint64(tag & idMask)
}

// matchLike matches a subscription's frames, in any version, whose kind agrees
// with k in the bits of mask.
func matchLike(k kind, mask spindle.Tag, id uint64) spindle.Match {
	return spindle.Match{Tag: makeTag(k, id), Ignore: ^(mask | idMask)}
}

var le = binary.LittleEndian

func malformed(what string) error { return fmt.Errorf("%w: a malformed %s", ErrProtocol, what) }

// A batch is a row of records: the lengths of topic and data, then both. The
// top bit of the header marks a last value.
const (
	recordHeader = 3
	lastBit      = 0x80
)

func isLast(record []byte) bool { return record[recordHeader-1]&lastBit != 0 }

func appendRecord(b []byte, topic string, data []byte) []byte {
	b = append(b, byte(len(topic)), byte(len(data)), byte(len(data)>>8))
	return append(append(b, topic...), data...)
}

// recordLen is the length of the record that b begins with, by its header.
func recordLen(b []byte) int { return recordHeader + int(b[0]) + int(le.Uint16(b[1:])&^(lastBit<<8)) }

func cutRecord(b []byte) (topic, data, rest []byte, ok bool) {
	if len(b) < recordHeader {
		return nil, nil, nil, false
	}
	mid, end := recordHeader+int(b[0]), recordLen(b)
	if end > len(b) {
		return nil, nil, nil, false
	}
	return b[recordHeader:mid], b[mid:end:end], b[end:], true
}

// A message that does not fit a frame has a longer header, and goes on in parts.
const largeHeader = 5

func appendLarge(b []byte, topic string, data []byte) []byte {
	b = le.AppendUint32(append(b, byte(len(topic))), uint32(len(data)))
	return append(append(b, topic...), data...)
}

func parseLarge(b []byte) (topic, data []byte, total int, err error) {
	if len(b) < largeHeader || len(b) < largeHeader+int(b[0]) {
		return nil, nil, 0, malformed("large message")
	}
	mid, claimed := largeHeader+int(b[0]), le.Uint32(b[1:])
	if claimed > MaxMessage || len(b)-mid > int(claimed) {
		return nil, nil, 0, malformed("large message")
	}
	return b[largeHeader:mid], b[mid:], int(claimed), nil
}

// wish is the payload of a hello or a change. It has the whole set of patterns,
// so that repeating it does no harm.
type wish struct {
	serial    uint64
	lastValue bool
	filter    filter
}

const wishHeader = 9

func (w wish) encode() []byte {
	b := append(le.AppendUint64(nil, w.serial), 0)
	if w.lastValue {
		b[wishHeader-1] = 1
	}
	for pattern := range w.filter.patterns {
		b = append(append(b, byte(len(pattern))), pattern...)
	}
	return b
}

func parseWish(b []byte) (wish, error) {
	if len(b) < wishHeader || b[wishHeader-1] > 1 {
		return wish{}, malformed("subscription")
	}
	var patterns []string
	for rest := b[wishHeader:]; len(rest) != 0; {
		end := 1 + int(rest[0])
		if end > len(rest) || len(patterns) == maxPatterns {
			return wish{}, malformed("list of patterns")
		}
		patterns, rest = append(patterns, string(rest[1:end])), rest[end:]
	}
	f, err := newFilter(patterns)
	return wish{serial: le.Uint64(b), lastValue: b[wishHeader-1] == 1, filter: f}, err
}

// pair is the payload of the remaining frames: two numbers.
type pair [16]byte

func (p *pair) set(a, b uint64) []byte {
	le.PutUint64(p[:], a)
	le.PutUint64(p[8:], b)
	return p[:]
}

func parsePair(p []byte) (a, b uint64, ok bool) {
	if len(p) != len(pair{}) {
		return 0, 0, false
	}
	return le.Uint64(p), le.Uint64(p[8:]), true
}

// progress counts the frames of a subscription that the window applies to: those
// that carry messages.
type progress struct{ frames, bytes uint64 }

func (p *progress) add(bytes int) { p.frames, p.bytes = p.frames+1, p.bytes+uint64(bytes) }

// reason says why a subscription has ended. Zero means that it has not.
type reason uint64

const (
	reasonClosed reason = 1 + iota
	reasonSlow
	reasonNoPublisher
	reasonFull
	reasonProtocol
	reasonLeft
	reasonOpening
)

// errOpening asks the subscriber to try again in a moment.
var errOpening = fmt.Errorf("%w yet: one is starting", ErrNoPublisher)

func (r reason) err() error {
	switch r {
	case reasonClosed:
		return ErrPublisherClosed
	case reasonSlow:
		return fmt.Errorf("%w: receive faster, or raise the publisher's Config.QueueBytes", ErrSlow)
	case reasonNoPublisher:
		return fmt.Errorf("%w serves this connection", ErrNoPublisher)
	case reasonOpening:
		return errOpening
	case reasonFull:
		return fmt.Errorf("%w: raise its Config.MaxSubscribers", ErrFull)
	default:
		return fmt.Errorf("%w: the publisher ended the subscription with reason %d", ErrProtocol, r)
	}
}
