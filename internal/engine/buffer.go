package engine

import (
	"math/bits"
	"sync"
)

// Buffers come in eight sizes per doubling, so at most an eighth is waste.
const (
	minBufferBytes = 64
	maxPooledBits  = 26
	stepBits       = 3
)

var bufferPools [(maxPooledBits + 1) << stepBits]sync.Pool

// buffer is private memory for one payload.
type buffer struct {
	bytes []byte
	pool  *sync.Pool // nil if it is too large to keep
}

// newBuffer returns a buffer of n bytes with any content.
func newBuffer(n int) *buffer {
	if n > 1<<maxPooledBits {
		return &buffer{bytes: make([]byte, n)}
	}
	last := max(n, minBufferBytes) - 1
	shift := bits.Len(uint(last)) - stepBits - 1
	pool := &bufferPools[shift<<stepBits+last>>shift]
	b, ok := pool.Get().(*buffer)
	if !ok {
		b = &buffer{bytes: make([]byte, (last>>shift+1)<<shift), pool: pool}
	}
	b.bytes = b.bytes[:n]
	return b
}

func (b *buffer) release() {
	if b != nil && b.pool != nil {
		b.pool.Put(b)
	}
}
