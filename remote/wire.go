package remote

import (
	"encoding/binary"
	"errors"

	"github.com/spindle-go/spindle"
)

const (
	spaceName = "spindle/remote"
	// frameSize is the most that travels unannounced: the eager limit of shm.
	frameSize = 16 << 10
	// maxName bounds an address, an actor's id, and the name of a type or kind. A
	// message's record up to its headers therefore fits in a frame.
	maxName = 2048
)

// The first two tags never change, so that two versions can tell each other that
// they differ.
const (
	tagHello   spindle.Tag = iota + 1
	tagGoodbye             // the reason, as text
	tagRecords
	tagLarge // the length of the tagRecords that follows
	tagWho   // in place of a hello: asks for tagIAm
	tagIAm   // an incarnation
)

var errMalformed = errors.New("malformed message")

func appendText(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// cursor reads a peer's bytes. After the first read that fails, bad is set and
// all reads give zero values.
type cursor struct {
	rest []byte
	bad  bool
}

func (c *cursor) fail() { c.rest, c.bad = nil, true }

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.fail()
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) number(limit uint64) uint64 {
	if r := c.rest; len(r) != 0 && r[0] < 0x80 && uint64(r[0]) <= limit {
		c.rest = r[1:]
		return uint64(r[0])
	}
	v, n := binary.Uvarint(c.rest)
	if n <= 0 || v > limit {
		c.fail()
		return 0
	}
	c.rest = c.rest[n:]
	return v
}

func (c *cursor) name() []byte { return c.take(c.number(maxName)) }

func (c *cursor) text() []byte { return c.take(c.number(uint64(len(c.rest)))) }
