package datatype

import (
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
)

func errorOf(_ *Layout, err error) error { return err }

func TestBadArgumentsAreErrorsThatNameTheCause(t *testing.T) {
	const huge = math.MaxInt
	for cause, errs := range map[string][]error{
		"negative": {
			errorOf(Contiguous(-1, Byte)), errorOf(Vector(-1, 0, 1, Byte)), errorOf(HVector(0, -1, 1, Byte)),
			errorOf(Indexed([]int{1, -1}, []int{0, 1}, Byte)),
		},
		"nil": {
			errorOf(Contiguous(0, nil)), errorOf(Vector(1, 1, 1, nil)), errorOf(HVector(1, 1, 1, nil)),
			errorOf(Indexed(nil, nil, nil)), errorOf(HIndexed([]int{1}, []int{0}, nil)),
			errorOf(Struct(Field{0, Byte}, Field{})), errorOf(Resized(0, 1, nil)),
		},
		"2 block lengths, but 1 offsets": {errorOf(Indexed([]int{1, 1}, []int{0}, Byte))},
		"overflows": {
			errorOf(Contiguous(huge/4, Float64)), errorOf(Vector(2, 1, huge/4, Float64)),
			errorOf(HVector(huge, 2, 0, Byte)), errorOf(HVector(2, 1, huge, Byte)), errorOf(HVector(2, 1, math.MinInt, Byte)),
			errorOf(Indexed([]int{1}, []int{huge / 2}, Int32)), errorOf(Struct(Field{-huge, Byte}, Field{huge - 1, Byte})),
			errorOf(Struct(Field{0, Int64}, Field{huge - 1, Byte})), errorOf(Resized(1, huge, Byte)),
			errorOf(Vector(1, 1, math.MinInt, Must(Resized(0, -1, Byte)))),
			errorOf(Vector(1, 1, -1, Must(Resized(0, math.MinInt, Byte)))),
		},
	} {
		for i, err := range errs {
			assert.ErrorContains(t, err, cause, "case %d", i)
		}
	}
	assert.Panics(t, func() { Must(Contiguous(-1, Byte)) })
}

func TestANilLayoutIsAnErrorAndAZeroOneIsEmpty(t *testing.T) {
	var l *Layout
	assert.ErrorContains(t, l.Check(8), "nil")
	assert.ErrorContains(t, l.Unpack(nil, nil), "nil")
	dst, err := l.Pack([]byte("kept"), nil)
	assert.ErrorContains(t, err, "nil")
	assert.Equal(t, "kept", string(dst))
	_, ok := l.Run()
	assert.False(t, ok)

	zero := new(Layout)
	for _, empty := range []*Layout{l, zero, Must(Contiguous(math.MaxInt, zero))} {
		assert.Zero(t, empty.Size())
		assert.Zero(t, empty.Extent())
		assert.Equal(t, "{}", empty.TypeMap())
	}
	dst, err = zero.Pack(nil, nil)
	assert.NoError(t, err)
	assert.Empty(t, dst)
}

func TestHugeLayoutsTakeLittleMemoryAndPrintShort(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	l := Must(Vector(1e9, 1, 2, Float64))
	doubled := Byte
	for range 50 {
		doubled = Must(Struct(Field{0, doubled}, Field{doubled.Extent() + 1, doubled}))
	}
	runtime.ReadMemStats(&after)
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))

	assert.Equal(t, int(8e9), l.Size())
	assert.Equal(t, 1<<50, doubled.Size())
	assert.True(t, strings.HasSuffix(l.TypeMap(), "(float64,1008),... 999999936 more}"), l.TypeMap())
	assert.Less(t, len(doubled.TypeMap()), 2000)
	assert.LessOrEqual(t, len(doubled.String()), 200)
	assert.LessOrEqual(t, len(Must(Struct(slices.Repeat([]Field{{0, Byte}}, 1000)...)).String()), 200)
}

func TestNestingHasALimit(t *testing.T) {
	l := Byte
	for range maxDepth {
		l = Must(Contiguous(1, l))
	}
	assert.ErrorContains(t, errorOf(Contiguous(1, l)), "at most 100 deep")
}

func TestOverlappingBlocksCannotAskForMoreThanAMessage(t *testing.T) {
	l, buf := Must(Vector(1<<50, 1, 0, Byte)), []byte{0}
	_, err := l.Pack(nil, buf)
	assert.ErrorIs(t, err, spindle.ErrTooLarge)
	require.NoError(t, l.Unpack(buf, []byte{1, 2, 3}))
	assert.Equal(t, []byte{3}, buf)
}

func TestALayoutKeepsNoHoldOnItsArguments(t *testing.T) {
	lens, offsets := []int{1, 1}, []int{2, 0}
	l := Must(Indexed(lens, offsets, Byte))
	clear(lens)
	clear(offsets)
	assert.Equal(t, "{(uint8,2),(uint8,0)}", l.TypeMap())
}

func TestPackingAndViewingAllocateNothing(t *testing.T) {
	column, points := Must(Vector(64, 1, 64, Float64)), make([]particle, 4)
	grid, packed := make([]float64, 64*64), make([]byte, 0, column.Size())
	assert.Zero(t, testing.AllocsPerRun(10, func() {
		mem, _ := Bytes(grid)
		packed, _ = column.Pack(packed[:0], mem)
		_ = column.Unpack(mem, packed)
		_, _ = Bytes(points)
		NormalizeBools(points)
	}))
	assert.Len(t, packed, 64*8)
}

func BenchmarkPackAColumn(b *testing.B) {
	const rows, cols = 256, 100
	grid, line := make([]float64, rows*cols), make([]float64, rows)
	b.Run("layout", func(b *testing.B) {
		column, mem, packed := Must(Vector(rows, 1, cols, Float64)), memory(grid), memory(line)
		for b.Loop() {
			_, _ = column.Pack(packed[:0], mem)
		}
	})
	b.Run("loop", func(b *testing.B) {
		for b.Loop() {
			for i := range line {
				line[i] = grid[i*cols]
			}
		}
	})
}
