package datatype

import (
	"bytes"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type kelvin float32

type state struct {
	alive bool
	heat  kelvin
}

type particle struct {
	_       [0]func()
	Kind    int8
	At      [2]float64
	_       int32
	state   //nolint:unused // only its place matters
	History [2]state
	_       [9]byte
}

func TestADerivedLayoutHasEveryNamedFieldAndNoPadding(t *testing.T) {
	l := Must(Of[particle]())
	assert.Equal(t, "datatype.particle", l.String())
	assert.Equal(t, "{(int8,0),(float64,8),(float64,16),(bool,28),(float32,32),"+
		"(bool,36),(float32,40),(bool,44),(float32,48)}", l.TypeMap())
	assert.Equal(t, 32, l.Size())
	assert.Equal(t, pair(0, int(unsafe.Sizeof(particle{}))), pair(l.Bounds()))
	assert.Same(t, Float32, Must(Of[kelvin]()))
}

func TestADerivedLayoutsPaddingCountsButDoesNotPrevail(t *testing.T) {
	type padded struct {
		_ int16
		n int16 //nolint:unused // only its place matters
		_ int32
	}
	l := Must(Of[padded]())
	assert.Equal(t, pair(0, 24), pair(Must(Contiguous(3, l)).Bounds()))
	assert.Equal(t, pair(2, 20), pair(Must(Contiguous(3, l)).TrueBounds()))
	assert.Equal(t, 16, Must(Struct(Field{0, l}, Field{8, Float64})).Extent())
	assert.Equal(t, 4, Must(Of[struct{ _ int32 }]()).Extent())
	assert.Zero(t, Must(Of[[1 << 40]struct{}]()).Extent())
}

func TestAPointerAnywhereIsAnErrorThatNamesTheField(t *testing.T) {
	type inner struct{ Name string }
	for want, err := range map[string]error{
		".Rows[0].Name has type string":   errorOf(Of[struct{ Rows [2]inner }]()),
		".When.loc has type *time.":       errorOf(Of[struct{ When time.Time }]()),
		"._ has type *int":                errorOf(Of[struct{ _ *int }]()),
		".S has type []uint8":             errorOf(Of[struct{ S []byte }]()),
		".P has type unsafe.Pointer":      errorOf(Of[struct{ P unsafe.Pointer }]()),
		"[0] has type chan int":           errorOf(Of[[1]chan int]()),
		"datatype: map[int]int: a type":   errorOf(Of[map[int]int]()),
		"datatype: func(): a type":        errorOf(Of[func()]()),
		"datatype: interface {}: a type ": errorOf(Of[any]()),
	} {
		assert.ErrorIs(t, err, ErrPointers)
		assert.ErrorContains(t, err, want)
	}
	_, err := Bytes([]string(nil))
	assert.ErrorIs(t, err, ErrPointers)
}

func TestBytesIsTheSlicesOwnMemoryAndNoMore(t *testing.T) {
	words := make([]uint16, 2, 8)
	mem, err := Bytes(words)
	require.NoError(t, err)
	assert.Equal(t, 4, cap(mem))
	copy(mem[2:], []byte{7, 7})
	assert.Equal(t, []uint16{0, 0x707}, words)

	assert.Empty(t, memory([]float64(nil)))
	assert.Empty(t, memory(make([]struct{}, 3)))
}

func TestNormalizeBoolsChangesTheBoolsAlone(t *testing.T) {
	for n := range 4 {
		all := make([]particle, n+1)
		want := bytes.Repeat([]byte{0xfe}, len(memory(all)))
		copy(memory(all), want)
		for i := range n {
			for _, offset := range []int{28, 36, 44} {
				want[i*int(unsafe.Sizeof(particle{}))+offset] = 1
			}
		}
		NormalizeBools(all[:n])
		assert.Equal(t, want, memory(all))
	}
	NormalizeBools([]bool(nil))
	NormalizeBools([]string{"refused"})
}
