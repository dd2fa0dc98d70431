package tcp

import (
	"sync"

	"github.com/spindle-go/spindle/plugins"
)

// A large buffer has room for all that a half ever keeps, and a medium one for
// a burst.
const (
	_ = uint(largeBytes - holdBytes - paddedBytes - plugins.MaxFrame)
	_ = uint(largeBytes - holdBytes - paddedBytes - maxTurnBytes)
	_ = uint(holdBytes - coalesceBytes)
	_ = uint(mediumBytes - coalesceBytes)
)

var (
	mediumPool = sync.Pool{New: func() any { return new([mediumBytes]byte) }}
	largePool  = sync.Pool{New: func() any { return new([largeBytes]byte) }}
)

// buffer is a queue of bytes, mem[head:tail]. It grows into pooled memory, and
// shrinks only when asked.
type buffer struct {
	mem        []byte
	head, tail int
}

func (b *buffer) len() int      { return b.tail - b.head }
func (b *buffer) bytes() []byte { return b.mem[b.head:b.tail] }
func (b *buffer) space() []byte { return b.mem[b.tail:] }

// take removes n bytes, which stay intact until the buffer is next added to or
// moved.
func (b *buffer) take(n int) []byte {
	end := b.head + n
	p := b.mem[b.head:end:end]
	if b.head = end; b.head == b.tail {
		b.head, b.tail = 0, 0
	}
	return p
}

// extend adds n bytes, for the caller to fill in.
func (b *buffer) extend(n int) []byte {
	b.reserve(n)
	b.tail += n
	return b.mem[b.tail-n : b.tail]
}

// reserve makes space for n more bytes. The total must fit a large buffer.
func (b *buffer) reserve(n int) {
	if n > len(b.mem)-b.tail {
		b.resize(b.len() + n)
	}
}

// resize moves the bytes to the front of memory that is at least size long.
func (b *buffer) resize(size int) {
	switch {
	case size <= len(b.mem):
		b.head, b.tail = 0, copy(b.mem, b.bytes())
	case size <= mediumBytes:
		b.moveTo(mediumPool.Get().(*[mediumBytes]byte)[:])
	default:
		b.moveTo(largePool.Get().(*[largeBytes]byte)[:])
	}
}

// shrink moves the bytes to home, if they fit.
func (b *buffer) shrink(home []byte) {
	if b.len() <= len(home) {
		b.moveTo(home)
	}
}

func (b *buffer) moveTo(mem []byte) {
	old := b.mem
	b.mem, b.head, b.tail = mem, 0, copy(mem, b.bytes())
	switch len(old) {
	case mediumBytes:
		mediumPool.Put((*[mediumBytes]byte)(old))
	case largeBytes:
		largePool.Put((*[largeBytes]byte)(old))
	}
}

// release discards the bytes and the memory.
func (b *buffer) release() {
	b.head = b.tail
	b.moveTo(nil)
}
