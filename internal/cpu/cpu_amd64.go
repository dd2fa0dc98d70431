//go:build !purego

package cpu

import "unsafe"

// Pause tells the processor that this is a spin loop.
func Pause()

// PrefetchWrite asks for ownership of n cache lines from p on, so that a later
// store does not wait for another core. n is at least 1.
//
//go:noescape
func PrefetchWrite(p unsafe.Pointer, n int)
