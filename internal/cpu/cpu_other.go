//go:build !amd64 || purego

package cpu

import "unsafe"

// Pause tells the processor that this is a spin loop.
func Pause() {}

// PrefetchWrite asks for ownership of n cache lines from p on.
func PrefetchWrite(unsafe.Pointer, int) {}

// Prefetch asks for a copy of n cache lines from p on.
func Prefetch(unsafe.Pointer, int) {}

var canStream = false

func stream(dst, src []byte) { copy(dst, src) }

var canMoveStrings = false

func moveString(dst, src []byte) { copy(dst, src) }
