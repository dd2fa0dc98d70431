package ring

import (
	"unsafe"

	"github.com/spindle-go/spindle/internal/cpu"
)

// Invariant: a segment is SegmentBytes long, aligned to a line, and free of Go
// pointers. Every address formed here is reduced modulo the ring's size and
// rounded to a line, so it lies inside the segment whatever it is given.

// records is the memory of a ring of records.
type records [ringBytes + slackBytes]byte

func preambleOf(segment []byte) *preamble {
	return (*preamble)(unsafe.Pointer((*[SegmentBytes]byte)(segment)))
}

func offsetOf(pos uint64) uint64 { return pos & (ringBytes - line) }

func (r *records) header(pos uint64) *header {
	return (*header)(unsafe.Pointer(&r[offsetOf(pos)]))
}

// claim asks for n lines from pos on for writing.
func (r *records) claim(pos uint64, n int) {
	cpu.PrefetchWrite(unsafe.Pointer(&r[offsetOf(pos)]), n)
}

// fetch asks for n lines from pos on for reading.
func (r *records) fetch(pos uint64, n int) {
	cpu.Prefetch(unsafe.Pointer(&r[offsetOf(pos)]), n)
}
