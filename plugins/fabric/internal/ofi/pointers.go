package ofi

import (
	"runtime"
	"unsafe"
)

// This file turns pointers into addresses and back. An address is that of C's
// memory, of a mapping, or of memory that is pinned while C knows it.

func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// Address is where the pinned or mapped memory b begins.
func Address(b []byte) uintptr { return addressOf(unsafe.SliceData(b)) }

func at[T any](address uintptr) *T { return *(**T)(unsafe.Pointer(&address)) }

func bytesAt(p *byte, n uintptr) []byte { return unsafe.Slice(p, n) }

func sizeOf[T any]() int { return int(unsafe.Sizeof(*new(T))) }

// lend pins what p points to, for the calls before the pinner's Unpin.
func lend[T any](pins *runtime.Pinner, p *T) uintptr {
	pins.Pin(p)
	return addressOf(p)
}

// object is the address of a struct fid.
type object uintptr

func (o object) function(m method) uintptr {
	const word = unsafe.Sizeof(uintptr(0))
	return *at[uintptr](*at[uintptr](uintptr(o) + m.table*word) + m.entry*word)
}

// invoke calls a method that returns an int.
func (o object) invoke(m method, args ...uintptr) int {
	all := [9]uintptr{uintptr(o)}
	copy(all[1:], args)
	return int(int32(call(o.function(m), all)))
}
