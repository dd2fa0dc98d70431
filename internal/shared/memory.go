package shared

import "unsafe"

// Invariant: a span starts on a page boundary and is at least one page long. It
// holds no Go pointer.

func headerOf(span []byte) *header {
	return (*header)(unsafe.Pointer((*[unsafe.Sizeof(header{})]byte)(span)))
}

// A header fits the smallest page.
const _ = uint(4096 - unsafe.Sizeof(header{}))

// wholePages returns n bytes of a new heap object that share no page with another.
func wholePages(n int) []byte {
	object := make([]byte, n+pageBytes)
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(object))) % uintptr(pageBytes)
	return object[skip:][:n:n]
}
