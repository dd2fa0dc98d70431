package tracefile

import (
	"encoding/binary"
	"errors"
	"math"
)

// Kind says what has happened. Its numbers are the file's own, and have four bits.
type Kind uint8

// The kinds. Readers skip those that they do not know.
const (
	// Begin and End enclose a request. Aux has the wildcard bits of a receive.
	Begin Kind = iota + 1
	End
	// Left and Arrived are the two ends of the connection's message number Seq.
	Left
	Arrived
	// Matched says that a receive has got Message, or a handler if Request is 0. If it has
	// Failed, the message is discarded.
	Matched
	// Moving says that the first piece of a send's payload has gone.
	Moving
	WaitBegin
	WaitEnd
	// Access sends Len bytes and fetches Aux.
	Access
	// CollectiveBegin has the name in Text, and the root plus one in Aux.
	CollectiveBegin
	CollectiveEnd
	Custom
)

// Ops names the operations by their numbers, which have three bits.
var Ops = [8]string{"none", "send", "recv", "probe", "flush", "access", "unknown", "unknown"}

const (
	maxTextBytes = 1024
	// MaxEventBytes bounds what one event takes.
	MaxEventBytes = 2 + (fields+2)*binary.MaxVarintLen64 + maxTextBytes

	fields = 8
)

// Event is one step. In an Encoder, Peer and Space count from 1 in the block's own lists; a
// Reader gives their Numbers. Both are 0 for none.
type Event struct {
	Kind                  Kind
	Op                    uint8
	Failed                bool
	Time                  int64
	Request, Message, Seq uint64
	Peer, Space           uint64
	Tag, Len, Aux         uint64
	Text                  string
}

func (k Kind) hasText() bool { return k == CollectiveBegin || k == Custom }

// Encoder collects the events of one block. Each is written as its difference from the last.
type Encoder struct {
	data   []byte
	time   int64
	values [fields]uint64
}

// NewEncoder returns one that allocates nothing while Len is at most capacity.
func NewEncoder(capacity int) Encoder { return Encoder{data: make([]byte, 0, capacity)} }

// Len is the bytes so far.
func (e *Encoder) Len() int { return len(e.data) }

// Reset starts another block.
func (e *Encoder) Reset() { *e = Encoder{data: e.data[:0]} }

// Add appends an event. A Time before the last one's counts as that.
func (e *Encoder) Add(ev *Event) {
	first := byte(ev.Kind) | ev.Op<<4
	if ev.Failed {
		first |= 0x80
	}
	at, step := len(e.data), max(ev.Time-e.time, 0)
	b := binary.AppendUvarint(append(e.data, first, 0), uint64(step))
	for i, v := range [fields]uint64{ev.Request, ev.Message, ev.Seq, ev.Peer, ev.Space, ev.Tag, ev.Len, ev.Aux} {
		if v != e.values[i] {
			b = binary.AppendVarint(b, int64(v-e.values[i]))
			b[at+1] |= 1 << i
			e.values[i] = v
		}
	}
	if ev.Kind.hasText() {
		text := ev.Text[:min(len(ev.Text), maxTextBytes)]
		b = append(binary.AppendUvarint(b, uint64(len(text))), text...)
	}
	e.data, e.time = b, e.time+step
}

// AppendBlock appends the block. The node was alive until that time, and peers and spaces
// have the Numbers of those that the events refer to.
func (e *Encoder) AppendBlock(b []byte, until int64, peers, spaces []uint64) []byte {
	head := binary.AppendUvarint(nil, uint64(until))
	for _, list := range [][]uint64{peers, spaces} {
		head = binary.AppendUvarint(head, uint64(len(list)))
		for _, number := range list {
			head = binary.AppendUvarint(head, number)
		}
	}
	return appendBlock(b, eventsBlock, head, e.data)
}

var errMalformed = errors.New("a block's events are malformed")

// cursor takes values from the front of data. After a bad one it is empty, and gives zeros.
type cursor struct {
	data []byte
	bad  bool
}

func (c *cursor) fail() { c.data, c.bad = nil, true }

func (c *cursor) uvarint(limit uint64) uint64 {
	v, n := binary.Uvarint(c.data)
	if n <= 0 || v > limit {
		c.fail()
		return 0
	}
	c.data = c.data[n:]
	return v
}

func (c *cursor) bytes(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.fail()
		return make([]byte, n)
	}
	b := c.data[:n]
	c.data = c.data[n:]
	return b
}

// list has a 0 in front, for none.
func (c *cursor) list() []uint64 {
	list := []uint64{0}
	for n := c.uvarint(MaxMembers); n > 0 && !c.bad; n-- {
		list = append(list, c.uvarint(math.MaxUint64))
	}
	return list
}

func decodeEvents(body []byte, visit func(*Event)) (until int64, err error) {
	c := cursor{data: body}
	until = int64(c.uvarint(maxTime))
	peers, spaces := c.list(), c.list()
	var v [fields]uint64
	var ev Event
	for len(c.data) != 0 {
		head := c.bytes(2)
		time := ev.Time + int64(c.uvarint(uint64(maxTime-ev.Time)))
		for i := range v {
			if head[1]&(1<<i) != 0 {
				zigzag := c.uvarint(math.MaxUint64)
				v[i] += zigzag>>1 ^ -(zigzag & 1)
			}
		}
		if v[3] >= uint64(len(peers)) || v[4] >= uint64(len(spaces)) || v[6] > math.MaxInt/2 {
			return 0, errMalformed
		}
		ev = Event{
			Kind: Kind(head[0] & 15), Op: head[0] >> 4 & 7, Failed: head[0] >= 0x80, Time: time,
			Request: v[0], Message: v[1], Seq: v[2], Peer: peers[v[3]], Space: spaces[v[4]], Tag: v[5], Len: v[6], Aux: v[7],
		}
		if ev.Kind.hasText() {
			ev.Text = string(c.bytes(c.uvarint(maxTextBytes)))
		}
		if !c.bad {
			visit(&ev)
		}
	}
	if c.bad {
		return 0, errMalformed
	}
	return until, nil
}
