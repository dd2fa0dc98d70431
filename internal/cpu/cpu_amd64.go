//go:build !purego

package cpu

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// Pause tells the processor that this is a spin loop.
func Pause()

// PrefetchWrite asks for ownership of n cache lines from p on, so that a later
// store does not wait for another core. n is at least 1.
//
//go:noescape
func PrefetchWrite(p unsafe.Pointer, n int)

// Prefetch asks for a copy of n cache lines from p on. n is at least 1.
//
//go:noescape
func Prefetch(p unsafe.Pointer, n int)

// canStream selects the assembly of CopyPast.
var canStream = cpu.X86.HasAVX2

// stream is CopyPast for slices of one length, at least minStreamBytes.
func stream(dst, src []byte) {
	const blockBytes = 128
	// streamAVX2 lets its pointers escape, so dst is on no stack and cannot move.
	head := int(-uintptr(unsafe.Pointer(&dst[0])) % LineBytes)
	end := head + (len(dst)-head)&^(blockBytes-1)
	streamAVX2(&dst[head], &src[head], end-head)
	copy(dst[:head], src)
	copy(dst[end:], src[end:])
}

// streamAVX2 takes a dst that starts a line, and a positive multiple of 128.
func streamAVX2(dst, src *byte, n int)

// canMoveStrings selects the assembly of Copy.
var canMoveStrings = cpu.X86.HasERMS

// moveString fills dst from src, which is at least as long.
//
//go:noescape
func moveString(dst, src []byte)
