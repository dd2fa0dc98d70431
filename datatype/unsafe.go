package datatype

// Two invariants make this file safe. A slice is viewed as bytes only after Of
// has found no pointer in its element type. A strided copy checks its first and
// its last run against their slices, and the others lie between those.

import "unsafe"

// Bytes returns the memory of s, padding included, without a copy. It fails
// with [ErrPointers] if T holds any. If a peer's bytes are written to the result,
// follow that with [NormalizeBools].
func Bytes[T any](s []T) ([]byte, error) {
	if _, err := Of[T](); err != nil {
		return nil, err
	}
	return memory(s), nil
}

func memory[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// strided is runs that start at mem[at], stride bytes apart.
type strided struct {
	mem        []byte
	at, stride int
}

// copyRuns copies count runs of size bytes. The sizes of the basic types have
// loops of their own, in which a run is a load and a store instead of a call.
func copyRuns(dst, src strided, count, size int) {
	if count == 0 {
		return
	}
	to, from := dst.first(count, size), src.first(count, size)
	switch size {
	case 1:
		copyEach[[1]byte](to, from, dst.stride, src.stride, count)
	case 2:
		copyEach[[2]byte](to, from, dst.stride, src.stride, count)
	case 4:
		copyEach[[4]byte](to, from, dst.stride, src.stride, count)
	case 8:
		copyEach[[8]byte](to, from, dst.stride, src.stride, count)
	case 16:
		copyEach[[16]byte](to, from, dst.stride, src.stride, count)
	default:
		for i := range count {
			copy(dst.mem[dst.at+i*dst.stride:][:size], src.mem[src.at+i*src.stride:])
		}
	}
}

func (s strided) first(count, size int) unsafe.Pointer {
	last := s.at + (count-1)*s.stride
	_ = s.mem[min(s.at, last)]
	_ = s.mem[max(s.at, last)+size-1]
	return unsafe.Pointer(&s.mem[s.at])
}

func copyEach[Run any](to, from unsafe.Pointer, toStride, fromStride, count int) {
	for i := range count {
		*(*Run)(unsafe.Add(to, i*toStride)) = *(*Run)(unsafe.Add(from, i*fromStride))
	}
}
