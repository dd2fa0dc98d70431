package pubsub

import (
	"math/bits"
	"sync"
	"sync/atomic"
)

// blob is an encoded message that does not fit a frame. Queues and the last value
// share it, and nobody writes to it until the last of them has let go.
type blob struct {
	bytes []byte
	refs  atomic.Int32
}

// blobs has a pool for each power of two, so that a blob wastes half at most.
var blobs [32]sync.Pool

func sizeClass(n int) int { return bits.Len(uint(n - 1)) }

func newBlob(topic string, data []byte) *blob {
	class := sizeClass(largeHeader + len(topic) + len(data))
	b, _ := blobs[class].Get().(*blob)
	if b == nil {
		b = &blob{bytes: make([]byte, 0, 1<<class)}
	}
	b.bytes = appendLarge(b.bytes[:0], topic, data)
	return b.hold()
}

func (b *blob) hold() *blob {
	b.refs.Add(1)
	return b
}

func (b *blob) release() {
	if b != nil && b.refs.Add(-1) == 0 {
		blobs[sizeClass(cap(b.bytes))].Put(b)
	}
}
