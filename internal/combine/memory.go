package combine

import (
	"sync/atomic"
	"unsafe"
)

// Invariant: the memory that is viewed as another type here holds no pointers and
// is long enough, which the conversions to arrays check. Callers see to alignment,
// with Aligned. The supported processors are little-endian, like the wire.

// Number is a Go type that has a Type.
type Number interface {
	~int32 | ~uint32 | ~int64 | ~uint64 | ~int | ~uint | ~float32 | ~float64
}

// TypeOf returns T's.
func TypeOf[T Number]() Type {
	var zero T
	t := Uint32
	if (zero+1)/2 != 0 {
		t = Float32
	} else if zero-1 < 0 {
		t = Int32
	}
	return t + Type(unsafe.Sizeof(zero)/8)
}

// Bytes returns the memory of values.
func Bytes[T Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*TypeOf[T]().Size())
}

// Aligned reports whether mem starts at a multiple of 8.
func Aligned(mem []byte) bool { return uintptr(unsafe.Pointer(unsafe.SliceData(mem)))%8 == 0 }

// Word returns the first 8 bytes of mem.
func Word(mem []byte) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer((*[8]byte)(mem))) }

func half(mem []byte) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer((*[4]byte)(mem))) }
