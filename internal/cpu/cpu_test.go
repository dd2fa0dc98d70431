package cpu

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestCopyPastAndItsTwinCopyExactlyAtEveryAlignment(t *testing.T) {
	src := make([]byte, 5000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	defer func(was bool) { canStream = was }(canStream)
	for _, canStream = range []bool{canStream, false} {
		for offset := range 2 * LineBytes {
			for _, n := range []int{0, 1, minStreamBytes - 1, minStreamBytes, minStreamBytes + 127, 1024, 4097} {
				got, want := make([]byte, len(src)), make([]byte, len(src))
				copy(want[offset:], src[3:3+n])
				CopyPast(got[offset:], src[3:3+n])
				require.True(t, bytes.Equal(want, got), "a short source: %d bytes at %d", n, offset)
				clear(got)
				CopyPast(got[offset:offset+n], src[3:])
				require.True(t, bytes.Equal(want, got), "a short destination: %d bytes at %d", n, offset)
			}
		}
	}
}

func TestCopyCopiesExactlyAroundItsThresholds(t *testing.T) {
	src := make([]byte, maxStringBytes+8)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	for _, n := range []int{0, minStringBytes - 1, minStringBytes, maxStringBytes, maxStringBytes + 1} {
		got, want := make([]byte, len(src)), make([]byte, len(src))
		copy(want[1:], src[3:3+n])
		Copy(got[1:], src[3:3+n])
		require.True(t, bytes.Equal(want, got), "a short source: %d bytes", n)
		clear(got)
		Copy(got[1:1+n], src[3:])
		require.True(t, bytes.Equal(want, got), "a short destination: %d bytes", n)
	}
}

func TestHintsChangeNothingAndMayPassTheEnd(t *testing.T) {
	b := bytes.Repeat([]byte{7}, LineBytes)
	Pause()
	Prefetch(unsafe.Pointer(&b[0]), 1<<12)
	PrefetchWrite(unsafe.Pointer(&b[0]), 1<<12)
	require.Equal(t, bytes.Repeat([]byte{7}, LineBytes), b)
}
