package onesided

// Operations that fail, and change nothing.

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// attempt is a call that touches the 8 bytes at off, and needs one right.
type attempt struct {
	name  string
	needs spindle.Access
	do    func(s *side, w *remote, off int64) error
}

// untouched is what a failed request must leave in its result.
const untouched = 0xabcdef

func postedAtomic(post func(w *remote, off int64, old *uint64) *spindle.Request) func(*side, *remote, int64) error {
	return func(s *side, w *remote, off int64) error {
		old := uint64(untouched)
		err := s.outcome(post(w, off, &old))
		if err != nil {
			assert.EqualValues(s, untouched, old, "a request that failed has set its result")
		}
		return err
	}
}

var attempts = []attempt{
	{"Get", spindle.AccessRead, func(s *side, w *remote, off int64) error { return w.Get(s.Ctx, off, make([]byte, 8)) }},
	{"PostGet", spindle.AccessRead, func(s *side, w *remote, off int64) error { return s.outcome(w.PostGet(off, make([]byte, 8))) }},
	{"Put", spindle.AccessWrite, func(s *side, w *remote, off int64) error { return w.Put(s.Ctx, off, []byte("12345678")) }},
	{"PostPut", spindle.AccessWrite, func(s *side, w *remote, off int64) error { return s.outcome(w.PostPut(off, []byte("12345678"))) }},
	{"FetchAdd", spindle.AccessAtomic, func(s *side, w *remote, off int64) error { return errorOf(w.FetchAdd(s.Ctx, off, 1)) }},
	{"CompareSwap", spindle.AccessAtomic, func(s *side, w *remote, off int64) error { return errorOf(w.CompareSwap(s.Ctx, off, 0, 1)) }},
	{"Swap", spindle.AccessAtomic, func(s *side, w *remote, off int64) error { return errorOf(w.Swap(s.Ctx, off, 1)) }},
	{"PostFetchAdd", spindle.AccessAtomic, postedAtomic(func(w *remote, off int64, old *uint64) *spindle.Request { return w.PostFetchAdd(off, 1, old) })},
	{"PostCompareSwap", spindle.AccessAtomic, postedAtomic(func(w *remote, off int64, old *uint64) *spindle.Request { return w.PostCompareSwap(off, 0, 1, old) })},
	{"PostSwap", spindle.AccessAtomic, postedAtomic(func(w *remote, off int64, old *uint64) *spindle.Request { return w.PostSwap(off, 1, old) })},
	{"Accumulate", spindle.AccessAtomic, func(s *side, w *remote, off int64) error {
		return spindle.Accumulate(s.Ctx, w, off, spindle.OpReplace, []uint64{1})
	}},
	{"PostAccumulate", spindle.AccessAtomic, func(s *side, w *remote, off int64) error {
		return s.outcome(spindle.PostAccumulate(w, off, spindle.OpSum, []float64{1}))
	}},
	{"GetAccumulate", spindle.AccessAtomic, func(s *side, w *remote, off int64) error {
		return spindle.GetAccumulate(s.Ctx, w, off, spindle.OpOr, []int64{1}, []int64{0})
	}},
	{"PostGetAccumulate", spindle.AccessAtomic, func(s *side, w *remote, off int64) error {
		return s.outcome(spindle.PostGetAccumulate(w, off, spindle.OpMax, []uint64{1}, []uint64{0}))
	}},
}

// assertAllFail tries every call at off.
func (s *side) assertAllFail(w *remote, off int64, want ...error) {
	for _, a := range attempts {
		err := a.do(s, w, off)
		for _, target := range want {
			assert.ErrorIs(s, err, target, "%s at %d", a.name, off)
		}
	}
}

func TestEachCallNeedsItsOwnRightAndNoOther(t *testing.T) {
	play(t, scene{}, eachKind(func(s *side, k kind) {
		for a := spindle.AccessRead; a <= everything; a++ {
			w := s.offer(s.open(k, 16, a))
			s.hear()
			assert.Equal(s, make([]byte, 8), w.Bytes()[:8], "what the refused calls aimed at")
			assert.Equal(s, a == spindle.AccessRead, string(w.Bytes()[8:]) == string(make([]byte, 8)), "with the rights %03b", a)
		}
	}), eachKind(func(s *side, _ kind) {
		for rights := spindle.AccessRead; rights <= everything; rights++ {
			w := s.attach()
			for _, a := range attempts {
				if rights&a.needs != 0 {
					assert.NoError(s, a.do(s, w, 8), "%s with the rights %03b", a.name, rights)
					continue
				}
				err := a.do(s, w, 0)
				assert.ErrorIs(s, err, spindle.ErrNoRight, "%s with the rights %03b", a.name, rights)
				assert.ErrorIs(s, err, spindle.ErrUnauthorized)
			}
			s.tell()
		}
	}))
}

func TestACallOutOfRangeChangesNothingThoughItsOffsetOverflows(t *testing.T) {
	// The last word is incomplete, and the last page too.
	const size = 2*piece + 4
	play(t, scene{}, owning(size, checkContent), using(func(s *side, w *remote) {
		for _, off := range []int64{size - 4, size + 4, -8, 1 << 32, 1 << 40, 1 << 62, math.MaxInt64 - 7, math.MinInt64} {
			s.assertAllFail(w, off, spindle.ErrOutOfRange)
		}
		long := harness.Payload(1, size+4)
		for _, err := range []error{
			w.Put(s.Ctx, 0, long[:size+1]),
			w.Put(s.Ctx, 1, long[:size]),
			w.Put(s.Ctx, math.MaxInt64, long[:1]),
			w.Put(s.Ctx, math.MaxInt64-piece, long),
			w.Put(s.Ctx, size+1, nil),
			w.Get(s.Ctx, -1, nil),
			w.Get(s.Ctx, 1, make([]byte, size)),
			spindle.Accumulate(s.Ctx, w, 0, spindle.OpSum, decode[uint32](long)),
		} {
			assert.ErrorIs(s, err, spindle.ErrOutOfRange)
		}
		assert.NoError(s, w.Put(s.Ctx, size, nil))
		assert.NoError(s, w.Get(s.Ctx, size, nil))
		assert.NoError(s, spindle.Accumulate(s.Ctx, w, size-4, spindle.OpSum, []int32{0}))
		s.expectContent(make([]byte, size))
	}))
}

func TestAMalformedAtomicChangesNothing(t *testing.T) {
	play(t, scene{}, owning(64, checkContent), using(func(s *side, w *remote) {
		for _, a := range attempts {
			for off := int64(1); off < 8 && a.needs == spindle.AccessAtomic; off++ {
				assert.ErrorIs(s, a.do(s, w, off), spindle.ErrMisaligned, "%s at %d", a.name, off)
			}
		}
		assert.ErrorIs(s, spindle.Accumulate(s.Ctx, w, 2, spindle.OpSum, []int32{1}), spindle.ErrMisaligned)
		for _, op := range []spindle.Op{spindle.OpAnd, spindle.OpOr, spindle.OpXor, 99, math.MaxUint8} {
			assert.Error(s, spindle.Accumulate(s.Ctx, w, 0, op, []float32{1}), "Op %d", op)
			assert.Error(s, s.outcome(spindle.PostAccumulate(w, 0, op, []float64{1})), "Op %d", op)
		}
		assert.Error(s, spindle.Accumulate(s.Ctx, w, 0, 99, []int{1}))
		for _, old := range [][]int{nil, {0}, {0, 0, 0}} {
			assert.Error(s, spindle.GetAccumulate(s.Ctx, w, 0, spindle.OpSum, []int{1, 1}, old), "%d old values for 2", len(old))
		}
		s.expectContent(make([]byte, 64))
	}))
}

func TestFlushReportsTheFirstPostedFailureOnce(t *testing.T) {
	play(t, scene{}, owning(16, checkContent), using(func(s *side, w *remote) {
		require.NoError(s, w.Flush(s.Ctx), "with nothing to wait for")
		require.ErrorIs(s, w.Put(s.Ctx, 16, []byte{1}), spindle.ErrOutOfRange)
		require.NoError(s, w.Flush(s.Ctx), "a blocking call has reported its own failure")

		w.PostPut(0, []byte("before.."))
		w.PostFetchAdd(3, 1, nil).Release()
		w.PostPut(16, []byte{1})
		w.PostPut(8, []byte("after..."))
		require.ErrorIs(s, w.Flush(s.Ctx), spindle.ErrMisaligned)
		require.NoError(s, w.Flush(s.Ctx))
		w.PostGet(-1, nil)
		require.ErrorIs(s, w.Flush(s.Ctx), spindle.ErrOutOfRange)
		s.expectContent([]byte("before..after..."))
	}))
}
