package shared

import (
	"bytes"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func pair(t *testing.T, size int, writable bool) (*Block, *View) {
	b, err := New(size, writable)
	require.NoError(t, err)
	v, err := Open(b.File, size, writable, 1)
	require.NoError(t, err)
	return b, v
}

func TestAKeptBlockHasItsContentAndIsOutOfThePeersReach(t *testing.T) {
	b, v := pair(t, 5*pageBytes+1, true)
	defer v.Close()
	data := b.Data
	data[0] = 1
	require.True(t, v.Enter())
	v.Data[5*pageBytes] = 2
	require.True(t, v.Leave())

	require.NoError(t, b.Keep())
	require.False(t, v.Live())
	require.False(t, v.Enter())
	v.Data[0], v.Data[2*pageBytes] = 9, 9 // as a peer would that ignores the header
	runtime.GC()
	require.Equal(t, []byte{1, 0, 2}, []byte{data[0], data[2*pageBytes], data[5*pageBytes]})
	data[1] = 3
	require.Zero(t, v.Data[1])
}

func TestAWriteThatOutlastsTheOwnersPatienceLearnsOfIt(t *testing.T) {
	t.Parallel()
	b, v := pair(t, 1, true)
	defer v.Close()
	require.True(t, v.Enter())
	require.NoError(t, b.Keep())
	v.Data[0] = 1
	require.False(t, v.Leave())
	require.Zero(t, b.Data[0])
}

func TestAWriteThatOutlastsItsViewStillArrives(t *testing.T) {
	t.Parallel()
	b, v := pair(t, 1, true)
	require.True(t, v.Enter())
	v.Retire()
	v.Data[0] = 1
	require.True(t, v.Leave())
	require.False(t, v.Enter())
	require.EqualValues(t, 1, b.Data[0])
	require.NoError(t, b.Discard())
}

func TestBlocksThatHaveGoneLeaveTheHeapInOnePiece(t *testing.T) {
	const blocks = 500
	countMappings := func() int {
		maps, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		return bytes.Count(maps, []byte("\n"))
	}
	before, counted := countMappings(), mappings.Load()
	var all []*Block
	for range 2 * blocks {
		b, err := New(100, true)
		require.NoError(t, err)
		b.Data[0] = 1
		all = append(all, b)
	}
	for i := range blocks {
		require.NoError(t, all[2*i].Keep())
		require.NoError(t, all[2*i+1].Discard())
	}
	require.Eventually(t, func() bool {
		runtime.GC()
		return mappings.Load() <= counted
	}, time.Minute, time.Millisecond)
	require.Less(t, countMappings(), before+blocks/10)
}

func TestTheKernelKeepsPeersFromChangingAReadOnlyBlock(t *testing.T) {
	b, v := pair(t, 8, false)
	defer v.Close()
	b.Data[0] = 7
	require.EqualValues(t, 7, v.Data[0])
	_, err := Open(b.File, 8, true, 0)
	require.ErrorIs(t, err, unix.EPERM)
	_, err = b.File.WriteAt([]byte{1}, int64(pageBytes))
	require.ErrorIs(t, err, unix.EPERM)
	require.Error(t, unix.Mprotect(v.span, readWrite))
	require.NoError(t, b.Keep())
}

func TestAFileThatCouldFaultIsNotMapped(t *testing.T) {
	b, err := New(8, true)
	require.NoError(t, err)
	_, err = Open(b.File, 2*pageBytes, true, 0)
	require.ErrorContains(t, err, "bytes, not")
	require.NoError(t, b.Discard())

	f, err := os.CreateTemp(t.TempDir(), "")
	require.NoError(t, err)
	defer f.Close()
	require.NoError(t, f.Truncate(int64(spanOf(8))))
	_, err = Open(f, 8, true, 0)
	require.ErrorContains(t, err, "not a sealed memfd")
}

func TestPeersCannotUseUpTheAddressSpace(t *testing.T) {
	for range maxMappedBytes/MaxBytes - 1 {
		require.NoError(t, reserve(MaxBytes))
		defer unreserve(MaxBytes)
	}
	require.ErrorIs(t, reserve(MaxBytes+1), errTooMany)
}
