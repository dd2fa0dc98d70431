package pubsub

import "sync"

// encoded is a message as it travels: a record, or else a blob.
type encoded struct {
	bytes []byte
	blob  *blob
}

// chunk is a batch in the making, or one large message.
type chunk struct {
	encoded   // what is left to send
	kind      kind
	messages  int
	lastBytes int // of bytes, those of last values
	home      *[frameBytes]byte
	next      *chunk
}

// Chunks with a home and without are kept apart, so that neither is wasted.
var (
	batchChunks = sync.Pool{New: func() any { return &chunk{home: new([frameBytes]byte)} }}
	largeChunks = sync.Pool{New: func() any { return new(chunk) }}
)

func (c *chunk) recycle() {
	c.blob.release()
	if *c = (chunk{home: c.home}); c.home != nil {
		batchChunks.Put(c)
	} else {
		largeChunks.Put(c)
	}
}

// queue holds what waits for one subscriber, in the form of its frames.
type queue struct {
	// begun is a chunk of which a part has left, or the gap before it. It is out of
	// the list and of the byte counts: if it could be dropped, a steady overload
	// would let no message through.
	begun      *chunk
	head, tail *chunk
	messages   int
	// Last values have an allowance of their own, so that they do not make a new
	// subscriber look slow.
	liveBytes, lastBytes int
}

// push appends a message, and reports whether that took a new chunk.
func (q *queue) push(m encoded, last bool) (grew bool) {
	c := q.tail
	if grew = c == nil || m.blob != nil || c.blob != nil || len(m.bytes) > cap(c.bytes)-len(c.bytes); grew {
		c = q.grow(m, last)
	}
	if m.blob == nil {
		at := len(c.bytes)
		if c.bytes = append(c.bytes, m.bytes...); last {
			c.bytes[at+recordHeader-1] |= lastBit
		}
	}
	q.count(c, 1, len(m.bytes), last)
	return grew
}

func (q *queue) grow(m encoded, last bool) (c *chunk) {
	if m.blob != nil {
		c = largeChunks.Get().(*chunk)
		c.kind, c.encoded = kindLarge, encoded{m.bytes, m.blob.hold()}
		if last {
			c.kind = kindLastLarge
		}
	} else {
		c = batchChunks.Get().(*chunk)
		c.kind, c.bytes = kindBatch, c.home[:0]
	}
	if q.tail == nil {
		q.head = c
	} else {
		q.tail.next = c
	}
	q.tail = c
	return c
}

func (q *queue) count(c *chunk, messages, bytes int, last bool) {
	q.messages += messages
	if c.messages += messages; last {
		c.lastBytes += bytes
		q.lastBytes += bytes
	} else {
		q.liveBytes += bytes
	}
}

// peek returns the next frame of a queue that is not empty, and whether waiting
// could make it no larger.
func (q *queue) peek() (k kind, payload []byte, full bool) {
	c := q.begun
	if c == nil {
		c = q.head
	}
	return c.kind, c.bytes[:min(len(c.bytes), frameBytes)], c == q.begun || c.blob != nil || c.next != nil
}

// pop removes the frame that peek returns, and says how many messages end in it.
func (q *queue) pop() int {
	c := q.begin()
	if len(c.bytes) > frameBytes {
		c.kind, c.bytes = kindPart, c.bytes[frameBytes:]
		return 0
	}
	n := c.messages
	q.begun, q.messages = nil, q.messages-n
	c.recycle()
	return n
}

// begin commits the queue to sending the next chunk.
func (q *queue) begin() *chunk {
	if q.begun == nil {
		q.begun = q.unlink()
	}
	return q.begun
}

// unlink takes the head out of the list and the byte counts.
func (q *queue) unlink() *chunk {
	c := q.head
	if q.head = c.next; q.head == nil {
		q.tail = nil
	}
	q.lastBytes -= c.lastBytes
	q.liveBytes -= len(c.bytes) - c.lastBytes
	return c
}

// dropOldest removes the first message of a list that is not empty.
func (q *queue) dropOldest() {
	c := q.head
	if c.messages == 1 {
		q.messages--
		q.unlink().recycle()
		return
	}
	n := recordLen(c.bytes)
	q.count(c, -1, -n, isLast(c.bytes))
	c.bytes = c.bytes[n:]
}

// clear empties the queue, and says how many messages it had.
func (q *queue) clear() int {
	n := q.messages
	if q.begun != nil {
		q.begun.recycle()
	}
	for q.head != nil {
		q.unlink().recycle()
	}
	*q = queue{}
	return n
}
