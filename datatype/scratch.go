package datatype

import (
	"math/bits"
	"sync"
)

// scratchPools[c] holds buffers of 1<<c bytes, up to 256 MiB. Longer ones are
// not rounded up, and are left to the collector.
var scratchPools [29]sync.Pool

// scratch holds a packed instance on its way to or from a connection.
type scratch struct{ bytes []byte }

func scratchClass(size int) int { return bits.Len(uint(max(size, 1) - 1)) }

func getScratch(size int) *scratch {
	class := scratchClass(size)
	if class >= len(scratchPools) {
		return &scratch{make([]byte, size)}
	}
	s, ok := scratchPools[class].Get().(*scratch)
	if !ok {
		s = &scratch{make([]byte, 1<<class)}
	}
	s.bytes = s.bytes[:size]
	return s
}

func (s *scratch) release() {
	if class := scratchClass(len(s.bytes)); class < len(scratchPools) {
		scratchPools[class].Put(s)
	}
}
