package onesided

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

func sizeOf[T spindle.Number]() int { return int(unsafe.Sizeof(T(0))) }

// decode copies data, whose length is a multiple of T's size.
func decode[T spindle.Number](data []byte) []T {
	values := make([]T, len(data)/sizeOf[T]())
	copy(bytesOf(values), data)
	return values
}

// bytesOf is a view of values, which hold no pointers.
func bytesOf[T spindle.Number](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*sizeOf[T]())
}

type rules[T spindle.Number] map[spindle.Op]func(element, value T) T

func arithmetic[T spindle.Number]() rules[T] {
	return rules[T]{
		spindle.OpSum:     func(a, b T) T { return a + b },
		spindle.OpMin:     func(a, b T) T { return min(a, b) },
		spindle.OpMax:     func(a, b T) T { return max(a, b) },
		spindle.OpReplace: func(_, b T) T { return b },
	}
}

func integers[T ~int32 | ~uint32 | ~int64 | ~uint64 | ~int | ~uint](s *side, w *remote) {
	all := arithmetic[T]()
	all[spindle.OpAnd] = func(a, b T) T { return a & b }
	all[spindle.OpOr] = func(a, b T) T { return a | b }
	all[spindle.OpXor] = func(a, b T) T { return a ^ b }
	top := T(1) << (8*sizeOf[T]() - 1)
	followModel(s, w, all, []T{0, 1, ^T(0), top, top - 1}, func(r *rand.Rand) T { return T(r.Uint64()) })
}

func floats[T ~float32 | ~float64](s *side, w *remote) {
	edges := []T{0, T(math.Copysign(0, -1)), T(math.NaN()), T(math.Inf(1)), T(math.Inf(-1)), math.MaxFloat32, math.SmallestNonzeroFloat32}
	followModel(s, w, arithmetic[T](), edges, func(r *rand.Rand) T { return T(r.NormFloat64()) })
}

// requireElements tells the two zeros apart, but not one NaN from another.
func requireElements[T spindle.Number](s *side, want, got []T, what string, op spindle.Op) {
	for i, w := range want {
		a, b := float64(w), float64(got[i])
		if bothNaN := math.IsNaN(a) && math.IsNaN(b); !bothNaN && (w != got[i] || math.Signbit(a) != math.Signbit(b)) {
			require.FailNow(s, "wrong element", "%s, Op %d on %d of %T: element %d is %v, want %v", what, op, len(want), w, i, got[i], w)
		}
	}
}

func followModel[T spindle.Number](s *side, w *remote, all rules[T], edges []T, draw func(*rand.Rand) T) {
	r, unit := random(0), sizeOf[T]()
	some := func(count int) []T {
		values := make([]T, count)
		for i := range values {
			if values[i] = draw(r); r.IntN(2) == 0 {
				values[i] = edges[r.IntN(len(edges))]
			}
		}
		return values
	}
	sizes, turn := append(around(unit, unit, accumulatePiece), 2*accumulatePiece+unit), 0
	for op := range spindle.Op(math.MaxUint8) {
		rule := all[op]
		if rule == nil {
			continue
		}
		for _, size := range sizes {
			// One element on each side must stay as it is.
			before, values, off := some(size/unit+2), some(size/unit), int64(unit)
			require.NoError(s, w.Put(s.Ctx, 0, bytesOf(before)))
			want := slices.Clone(before)
			for i, value := range values {
				want[i+1] = rule(want[i+1], value)
			}
			var old []T
			switch turn++; turn % 5 {
			case 0:
				require.NoError(s, spindle.Accumulate(s.Ctx, w, off, op, values))
			case 1:
				require.NoError(s, s.outcome(spindle.PostAccumulate(w, off, op, values)))
			case 2:
				old = make([]T, len(values))
				require.NoError(s, spindle.GetAccumulate(s.Ctx, w, off, op, values, old))
			case 3:
				old = make([]T, len(values))
				require.NoError(s, s.outcome(spindle.PostGetAccumulate(w, off, op, values, old)))
			default:
				old = values
				require.NoError(s, spindle.GetAccumulate(s.Ctx, w, off, op, values, old))
			}
			requireElements(s, before[1:][:len(old)], old, "the old values", op)
			got := make([]T, len(want))
			require.NoError(s, w.Get(s.Ctx, 0, bytesOf(got)))
			requireElements(s, want, got, "the window", op)
		}
	}
}

func TestEveryOpOnEveryTypeFollowsGosOwnArithmetic(t *testing.T) {
	type celsius float32
	types := []func(*side, *remote){
		integers[int32], floats[float64], integers[uint64], floats[float32],
		integers[uint32], integers[int64], integers[int], integers[uint], floats[celsius],
	}
	playOnPlugins(t, scene{}, owning(3*accumulatePiece, func(*side, *window) {}), using(func(s *side, w *remote) {
		for _, check := range types[:harness.Scaled(len(types), 2)] {
			check(s, w)
		}
	}))
}

func TestALongGetAccumulateMayLeaveTheOldValuesInItsOwnSlice(t *testing.T) {
	const size = 2*piece + accumulatePiece + 8
	play(t, scene{}, owning(size, checkContent), using(func(s *side, w *remote) {
		r, model := random(0), make([]uint64, size/8)
		for range 2 {
			values, want := make([]uint64, len(model)), slices.Clone(model)
			for i := range values {
				values[i] = r.Uint64()
				model[i] += values[i]
			}
			require.NoError(s, spindle.GetAccumulate(s.Ctx, w, 0, spindle.OpSum, values, values))
			requireElements(s, want, values, "the old values", spindle.OpSum)
		}
		s.expectContent(bytesOf(model))
	}))
}

func TestConcurrentAccumulatesLoseNoElement(t *testing.T) {
	const peers, count = 2, accumulatePiece/4 + 2
	rounds := harness.Scaled(60, 5)
	play(t, scene{Peers: peers}, eachKind(func(s *side, k kind) {
		w := s.offer(s.open(k, 8*count, everything))
		s.Sync("attached")
		for range rounds {
			must(w.Word(0))(s).Add(1<<32 | 1)
		}
		for _, p := range s.Peers {
			must(p.Conn.Recv(s.Ctx, tagged(tagStep), nil))(s)
		}
		for i := range count {
			want := uint32(peers * rounds)
			assert.Equal(s, float32(want), decode[float32](w.Bytes()[4*(count+i):][:4])[0], "float %d", i)
			if i < 2 {
				want += uint32(rounds)
			}
			require.Equal(s, want, binary.NativeEndian.Uint32(w.Bytes()[4*i:]), "integer %d", i)
		}
	}), eachKind(func(s *side, _ kind) {
		w := s.attach()
		ones, floatOnes := slices.Repeat([]uint32{1}, count), slices.Repeat([]float32{1}, count)
		s.Sync("attached")
		for range rounds {
			spindle.PostAccumulate(w, 0, spindle.OpSum, ones)
			require.NoError(s, spindle.Accumulate(s.Ctx, w, 4*count, spindle.OpSum, floatOnes))
		}
		require.NoError(s, w.Flush(s.Ctx))
		s.tell()
	}))
}
