package datatype

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// model is a type map written out in full, as the MPI standard defines it.
type model struct {
	entries        []entry
	lowers, uppers []int // the markers of set bounds
}

type entry struct {
	offset int
	value  *Layout
}

func (m *model) place(inner model, at int) {
	for _, e := range inner.entries {
		m.entries = append(m.entries, entry{at + e.offset, e.value})
	}
	for i := range inner.lowers {
		m.lowers, m.uppers = append(m.lowers, at+inner.lowers[i]), append(m.uppers, at+inner.uppers[i])
	}
}

func (m *model) block(inner model, n, at int) {
	for i := range n {
		m.place(inner, at+i*inner.extent())
	}
}

// offsets lists the place of each packed byte.
func (m model) offsets() (all []int) {
	for _, e := range m.entries {
		for i := range e.value.size {
			all = append(all, e.offset+i)
		}
	}
	return all
}

func (m model) trueBounds() (lower, upper int) {
	if all := m.offsets(); all != nil {
		return slices.Min(all), slices.Max(all) + 1
	}
	return 0, 0
}

func (m model) bounds() (lower, upper int) {
	if m.lowers != nil {
		return slices.Min(m.lowers), slices.Max(m.uppers)
	}
	lower, upper = m.trueBounds()
	for slices.ContainsFunc(m.entries, func(e entry) bool { return (upper-lower)%e.value.align != 0 }) {
		upper++
	}
	return lower, upper
}

func (m model) extent() int {
	lower, upper := m.bounds()
	return upper - lower
}

func (m model) unpack(buf, packed []byte) {
	for _, e := range m.entries {
		n := copy(buf[e.offset:e.offset+e.value.size], packed)
		if e.value == Bool && n > 0 && packed[0] != 0 {
			buf[e.offset] = 1
		}
		packed = packed[n:]
	}
}

// random makes a layout and its model from the same arguments.
func random(r *rand.Rand, depth int) (*Layout, model) {
	if depth == 0 {
		values := []*Layout{Bool, Byte, Int16, Float32, Float64, Complex64, Complex128}
		l := values[r.IntN(len(values))]
		return l, model{entries: []entry{{0, l}}}
	}
	count := func() int { return []int{0, 1, 1, 1, 2, 2, 2, 3, 3, 4}[r.IntN(10)] }
	of, inner := random(r, depth-1)
	// Half of the distances are whole instances, so that runs often touch.
	unit, inBytes := inner.extent(), r.IntN(2) == 0
	distance := func() int { return r.IntN(8) - 3 }
	if inBytes {
		unit, distance = 1, func() int { return r.IntN(60) - 20 }
	}
	var m model
	switch r.IntN(5) {
	case 0:
		n := count()
		m.block(inner, n, 0)
		return Must(Contiguous(n, of)), m
	case 1:
		n, blockLen, stride := count(), count(), distance()
		for i := range n {
			m.block(inner, blockLen, i*stride*unit)
		}
		if inBytes {
			return Must(HVector(n, blockLen, stride, of)), m
		}
		return Must(Vector(n, blockLen, stride, of)), m
	case 2:
		var lens, offsets []int
		for i := range count() {
			lens, offsets = append(lens, count()), append(offsets, distance())
			m.block(inner, lens[i], offsets[i]*unit)
		}
		if inBytes {
			return Must(HIndexed(lens, offsets, of)), m
		}
		return Must(Indexed(lens, offsets, of)), m
	case 3:
		var fields []Field
		for range count() {
			at := distance()
			if !inBytes {
				_, at = m.trueBounds()
			}
			fields = append(fields, Field{at, of})
			m.place(inner, at)
			of, inner = random(r, r.IntN(depth))
		}
		return Must(Struct(fields...)), m
	}
	lower, extent := distance(), distance()*unit
	return Must(Resized(lower, extent, of)), model{inner.entries, []int{lower}, []int{lower + extent}}
}

func forRandomLayouts(t *testing.T, check func(t *testing.T, r *rand.Rand, l *Layout, m model)) {
	var seed uint64
	var l *Layout
	defer func() {
		if t.Failed() {
			t.Logf("seed %d: %s", seed, l)
		}
	}()
	for ; seed < 2000; seed++ {
		r := rand.New(rand.NewPCG(seed, 0))
		var m model
		l, m = random(r, 1+r.IntN(4))
		check(t, r, l, m)
	}
}

func noise(r *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(r.Uint32())
	}
	return b
}

func pair(a, b int) [2]int { return [2]int{a, b} }

func TestSizesBoundsAndEntriesAreTheModels(t *testing.T) {
	forRandomLayouts(t, func(t *testing.T, _ *rand.Rand, l *Layout, m model) {
		require.Equal(t, len(m.offsets()), l.Size())
		require.Equal(t, m.extent(), l.Extent())
		require.Equal(t, pair(m.bounds()), pair(l.Bounds()))
		require.Equal(t, pair(m.trueBounds()), pair(l.TrueBounds()))
		var entries []entry
		for offset, value := range l.Entries() {
			entries = append(entries, entry{offset, value})
		}
		require.True(t, slices.Equal(m.entries, entries))
	})
}

func TestEveryLayoutThatIsOneRunWithoutBoolsIsKnownAsOne(t *testing.T) {
	forRandomLayouts(t, func(t *testing.T, _ *rand.Rand, l *Layout, m model) {
		first, _ := m.trueBounds()
		want := !slices.ContainsFunc(m.entries, func(e entry) bool { return e.value == Bool })
		for i, offset := range m.offsets() {
			want = want && offset == first+i
		}
		offset, ok := l.Run()
		require.Equal(t, want, ok)
		require.True(t, !ok || offset == first)
	})
}

func TestPackAndUnpackMoveTheModelsBytesAndNoOthers(t *testing.T) {
	forRandomLayouts(t, func(t *testing.T, r *rand.Rand, l *Layout, inner model) {
		lower, _ := inner.trueBounds()
		if lower < 0 {
			require.ErrorIs(t, l.Check(1<<30), ErrOutOfRange)
		}
		var m model
		m.place(inner, -lower)
		l = Must(Struct(Field{-lower, l}))
		_, upper := m.trueBounds()
		buf := noise(r, upper)

		want := []byte("kept")
		for _, offset := range m.offsets() {
			want = append(want, buf[offset])
		}
		got, err := l.Pack([]byte("kept"), buf)
		require.NoError(t, err)
		require.Equal(t, want, got)

		for _, n := range []int{l.Size(), r.IntN(l.Size() + 1)} {
			packed, want := noise(r, n), bytes.Clone(buf)
			m.unpack(want, packed)
			require.NoError(t, l.Unpack(buf, packed))
			require.Equal(t, want, buf)
		}
		require.Error(t, l.Unpack(buf, make([]byte, l.Size()+1)))
		if upper > 0 {
			_, err = l.Pack(nil, buf[:upper-1])
			require.ErrorIs(t, err, ErrOutOfRange)
			require.ErrorIs(t, l.Unpack(buf[:upper-1], nil), ErrOutOfRange)
		}
	})
}
