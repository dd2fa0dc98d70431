package shared

import "unsafe"

// Invariant: a span starts on a page boundary and is at least one page long. It
// holds no Go pointer.

func headerOf(span []byte) *header {
	return (*header)(unsafe.Pointer((*[unsafe.Sizeof(header{})]byte)(span)))
}

// A header fits the smallest page.
const _ = uint(4096 - unsafe.Sizeof(header{}))

// wholePages returns n bytes of a heap object that share no page with another. The
// object is one page longer.
func wholePages(object *byte, n int) []byte {
	skip := -uintptr(unsafe.Pointer(object)) % uintptr(pageBytes)
	return unsafe.Slice(object, n+pageBytes)[skip:][:n:n]
}
