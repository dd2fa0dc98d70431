package ibv

import (
	"runtime"
	"sync"
	"unsafe"
)

// This file turns Go's pointers into addresses. What they point to holds no Go
// pointer, and is pinned for as long as C or the card knows the address.

// argument is one argument of call: a pointer, or else an integer.
type argument struct {
	pointer unsafe.Pointer
	value   uintptr
}

func ref[T any](p *T) argument                     { return argument{pointer: unsafe.Pointer(p)} }
func val[T ~int | ~uint32 | uintptr](v T) argument { return argument{value: uintptr(v)} }

// addressOf is for memory that is pinned.
func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

// pins keeps pinned memory alive even if its owner is dropped without Close:
// the card would go on writing to addresses that the collector had reused.
var pins sync.Map

// pin holds the object around p in place until unpin is called.
func pin[T any](p *T) (unpin func()) {
	pinner := new(runtime.Pinner)
	pinner.Pin(p)
	pins.Store(pinner, nil)
	return func() {
		pinner.Unpin()
		pins.Delete(pinner)
	}
}
