package verbs

import (
	"sync/atomic"
	"unsafe"
)

// The layout of a link's memory that only our own card reaches.
const (
	// Frames wait at the offset that they will have in the peer's ring.
	stagingAt = 0
	// Small operations go through here, and so need no registration.
	bounceAt    = stagingAt + ringBytes
	bounceBytes = 32 << 10
	// A mark for each place in the send queue, since the card may read it late.
	marksAt = bounceAt + bounceBytes
	// Where the reads land that only confirm a write.
	sinkAt     = marksAt + sendDepth*wordBytes
	localBytes = sinkAt + wordBytes
)

// markIn returns the mark in a link's inbox, which is a large object of Go's and
// so is aligned. Loading it orders the reads of the ring that follow.
func markIn(mem []byte) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&mem[markAt:][:wordBytes][0]))
}
