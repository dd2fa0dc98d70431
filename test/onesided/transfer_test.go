package onesided

// What Put, Get and the atomics do, and in which order.

import (
	"context"
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// around returns each size with its neighbours.
func around(step int, sizes ...int) (all []int) {
	for _, size := range sizes {
		all = append(all, size-step, size, size+step)
	}
	return all
}

func TestPutAndGetMoveExactlyTheirBytes(t *testing.T) {
	sizes := around(1, 1, 8, 64, 256, 4*kib, 8*kib, piece, 2*piece, 4*piece, harness.Scaled(mib, 5*piece))
	size := slices.Max(sizes) + 100
	play(t, scene{}, owning(size, checkContent), using(func(s *side, w *remote) {
		model, buf := make([]byte, size), make([]byte, size+2)
		for id, n := range sizes {
			for _, off := range []int{id, size - n} {
				data := harness.Payload(id+off, n)
				require.NoError(s, w.Put(s.Ctx, int64(off), data))
				copy(model[off:], data)

				got := buf[:n+2]
				clear(got)
				require.NoError(s, w.Get(s.Ctx, int64(off), got[1:n+1]))
				s.requireSame(data, got[1:n+1], "a Get of %d bytes at %d", n, off)
				require.Zero(s, got[0]|got[n+1], "a Get wrote outside its buffer")

				from, to := max(off-8, 0), min(off+n+8, size)
				require.NoError(s, w.Get(s.Ctx, int64(from), buf[:to-from]))
				s.requireSame(model[from:to], buf[:to-from], "around a Put of %d bytes at %d", n, off)
			}
		}
		s.expectContent(model)
	}))
}

func TestAtomicsReturnTheOldWordAndWrap(t *testing.T) {
	play(t, scene{}, owning(24, func(s *side, w *window) {
		must(w.Word(16))(s).Store(7)
		s.tell()
		s.hear()
		assert.Equal(s, []uint64{0, 0, 0x0102030405060708}, []uint64{s.word(w, 0), s.word(w, 8), s.word(w, 16)})
	}), using(func(s *side, w *remote) {
		s.hear()
		assert.EqualValues(s, 7, must(w.FetchAdd(s.Ctx, 16, math.MaxUint64))(s))
		assert.EqualValues(s, 6, must(w.CompareSwap(s.Ctx, 16, 1<<32|6, 9))(s))
		assert.EqualValues(s, 6, must(w.CompareSwap(s.Ctx, 16, 6, 1<<63))(s))
		assert.Equal(s, uint64(1<<63), must(w.Swap(s.Ctx, 16, 1))(s))
		require.NoError(s, spindle.WaitAll(s.Ctx,
			w.PostSwap(16, 2, nil), w.PostCompareSwap(16, 2, 0x0102030405060700, nil), w.PostFetchAdd(16, 8, nil)))
		s.tell()
	}))
}

// program runs random operations on a window and on a model of it.
type program struct {
	*side
	*rand.Rand
	w      *remote
	model  []byte
	checks []func() // of the posted operations, for when they have completed
}

func newProgram(s *side, w *remote) *program {
	return &program{side: s, Rand: random(s.Index), w: w, model: make([]byte, w.Size())}
}

// span favours the window's start, so that operations overlap.
func (p *program) span(unit int) (off int64, mem []byte) {
	units := len(p.model) / unit
	count := 1 + p.IntN(max(units>>p.IntN(18), 1))
	start := p.IntN(min(units-count+1, 64/unit))
	return int64(start * unit), p.model[start*unit:][:count*unit]
}

// either does one operation, blocking or posted, and then checks its result.
func (p *program) either(blocking func() error, post func() *spindle.Request, check func()) {
	if p.IntN(8) == 0 {
		require.NoError(p, blocking())
		check()
		return
	}
	r := post()
	p.checks = append(p.checks, func() {
		require.False(p, r.Cancel(), "Cancel of an operation that has completed")
		require.True(p, isDone(r), "Flush has returned before an earlier operation completed")
		require.NoError(p, p.outcome(r))
		r.Release()
		check()
	})
}

func (p *program) put() {
	off, mem := p.span(1)
	data := harness.Payload(p.IntN(1000), len(mem))
	copy(mem, data)
	p.either(func() error { return p.w.Put(p.Ctx, off, data) }, func() *spindle.Request { return p.w.PostPut(off, data) }, func() {})
}

// get waits, since a Get may see what later operations write.
func (p *program) get() {
	off, mem := p.span(1)
	buf := make([]byte, len(mem))
	require.NoError(p, p.outcome(p.w.PostGet(off, buf)))
	p.requireSame(mem, buf, "a Get of %d bytes at %d", len(buf), off)
}

func (p *program) atomic() {
	off, mem := p.span(8)
	want, value, w := binary.NativeEndian.Uint64(mem), p.Uint64(), p.w
	var old uint64
	check := func() { require.Equal(p, want, old, "the old word at %d", off) }
	keep := func(word uint64, err error) error {
		old = word
		return err
	}
	switch p.IntN(3) {
	case 0:
		binary.NativeEndian.PutUint64(mem, want+value)
		p.either(func() error { return keep(w.FetchAdd(p.Ctx, off, value)) },
			func() *spindle.Request { return w.PostFetchAdd(off, value, &old) }, check)
	case 1:
		binary.NativeEndian.PutUint64(mem, value)
		p.either(func() error { return keep(w.Swap(p.Ctx, off, value)) },
			func() *spindle.Request { return w.PostSwap(off, value, &old) }, check)
	default:
		guess := want + p.Uint64N(2)
		if guess == want {
			binary.NativeEndian.PutUint64(mem, value)
		}
		p.either(func() error { return keep(w.CompareSwap(p.Ctx, off, guess, value)) },
			func() *spindle.Request { return w.PostCompareSwap(off, guess, value, &old) }, check)
	}
}

func (p *program) accumulate() {
	off, mem := p.span(4)
	mem = mem[:min(len(mem), 3*accumulatePiece)]
	values, old, want := make([]uint32, len(mem)/4), make([]uint32, len(mem)/4), make([]uint32, len(mem)/4)
	for i := range values {
		values[i], want[i] = p.Uint32(), binary.NativeEndian.Uint32(mem[4*i:])
		binary.NativeEndian.PutUint32(mem[4*i:], want[i]+values[i])
	}
	if p.IntN(2) == 0 {
		p.either(func() error { return spindle.Accumulate(p.Ctx, p.w, off, spindle.OpSum, values) },
			func() *spindle.Request { return spindle.PostAccumulate(p.w, off, spindle.OpSum, values) }, func() {})
		return
	}
	p.either(func() error { return spindle.GetAccumulate(p.Ctx, p.w, off, spindle.OpSum, values, old) },
		func() *spindle.Request { return spindle.PostGetAccumulate(p.w, off, spindle.OpSum, values, old) },
		func() { require.True(p, slices.Equal(want, old), "the old values of %d elements at %d", len(old), off) })
}

// run does count operations, and checks all their results.
func (p *program) run(count int) {
	steps := []func(){p.put, p.put, p.put, p.atomic, p.atomic, p.atomic, p.accumulate, p.accumulate, p.get}
	for range count {
		steps[p.IntN(len(steps))]()
	}
	require.NoError(p, p.w.Flush(p.Ctx))
	for _, check := range p.checks {
		check()
	}
	p.checks = nil
}

// programSize makes some operations take several pieces.
const programSize = 3*piece + 8

func TestOperationsOfAllKindsTakeEffectInTheirOrder(t *testing.T) {
	play(t, scene{}, owning(programSize, checkContent), using(func(s *side, w *remote) {
		p := newProgram(s, w)
		for range harness.Scaled(12, 2) {
			p.run(50)
		}
		s.expectContent(p.model)
	}))
}

func TestBothSidesMayUseEachOthersWindowFromManyGoroutines(t *testing.T) {
	const workers, share = 4, 2*piece + 8
	rounds := harness.Scaled(10, 2)
	both := eachKind(func(s *side, k kind) {
		own := s.offer(s.open(k, 8+workers*share, everything))
		w := s.attach()
		for i := range workers {
			s.Go(func() {
				off, buf := int64(8+i*share), make([]byte, share)
				for round := range rounds {
					put := w.PostPut(off, harness.Payload(i+round, share))
					must(w.FetchAdd(s.Ctx, 0, 1))(s)
					require.NoError(s, w.Get(s.Ctx, off, buf))
					require.NoError(s, s.outcome(put))
					s.requireMessage(buf, i+round, share)
				}
			})
		}
		s.Wait()
		s.tell()
		s.hear()
		assert.EqualValues(s, workers*rounds, s.word(own, 0))
	})
	play(t, scene{}, both, both)
}

func TestThousandsOfPostedOperationsCompleteUnattended(t *testing.T) {
	count := harness.Scaled(2000, 100)
	play(t, scene{}, owning(8*kib, func(s *side, w *window) {
		s.Until("the additions", func() bool { return s.word(w, 0) == uint64(count) })
		s.Signal("seen")
	}), using(func(s *side, w *remote) {
		olds, buf := make([]uint64, count), make([]byte, count*64)
		var last *spindle.Request
		for i := range olds {
			w.PostGet(64, buf[64*i:][:64])
			last = w.PostFetchAdd(0, 1, &olds[i])
		}
		s.Await("seen")
		harness.Take(s.Side, "the last request", last.Done())
		require.NoError(s, w.Flush(s.Ctx))
		for i, old := range olds {
			require.EqualValues(s, i, old)
		}
	}))
}

func TestTheOwnersProgramTakesNoPart(t *testing.T) {
	for _, mode := range []spindle.PollMode{spindle.PollAdaptive, spindle.PollSleep} {
		t.Run(mode.String(), func(t *testing.T) {
			play(t, scene{Config: spindle.Config{Poll: mode}}, eachKind(func(s *side, k kind) {
				harness.Tell(s.Line, "key", s.open(k, programSize, everything).Key())
				s.Await("done")
			}), eachKind(func(s *side, _ kind) {
				p := newProgram(s, must(s.Conn.Attach(s.Ctx, harness.Hear[[]byte](s.Line, "key")))(s))
				p.run(20)
				<-s.within(moment).Done() // both nodes fall asleep
				p.run(20)
				s.Signal("done")
			}))
		})
	}
}

func TestABlockingCallHasTakenEffectWhenItReturns(t *testing.T) {
	rounds := uint64(harness.Scaled(100, 2))
	play(t, scene{}, owning(16, func(s *side, w *window) {
		for i := range rounds {
			s.Await("added")
			require.Equal(s, 2*(i+1), s.word(w, 0))
			s.Signal("seen")
		}
	}), using(func(s *side, w *remote) {
		for i := range rounds {
			if i%2 == 0 {
				require.NoError(s, spindle.Accumulate(s.Ctx, w, 0, spindle.OpSum, []uint64{2}))
			} else {
				w.PostFetchAdd(0, 2, nil)
				require.NoError(s, w.Flush(s.Ctx))
			}
			s.Signal("added")
			s.Await("seen")
		}
	}))
}

func TestACallThatReturnsItsContextsErrorHasChangedNothing(t *testing.T) {
	const size = 8 + 2*piece
	play(t, scene{}, owning(size, checkContent), using(func(s *side, w *remote) {
		r, model, added := random(0), make([]byte, size), uint64(0)
		worked := func(f func(context.Context) error) bool {
			err := s.withDeadline(r, f)
			if err != nil {
				require.ErrorIs(s, err, context.DeadlineExceeded)
			}
			return err == nil
		}
		buf := make([]byte, size-8)
		for id := range harness.Scaled(50, 10) {
			if worked(func(ctx context.Context) error { return errorOf(w.FetchAdd(ctx, 0, 1)) }) {
				added++
			}
			data := harness.Payload(id, size-8)
			if worked(func(ctx context.Context) error { return w.Put(ctx, 8, data) }) {
				copy(model[8:], data)
			}
			require.NoError(s, w.Get(s.Ctx, 8, buf))
			s.requireSame(model[8:], buf, "after Put %d", id)
		}
		binary.NativeEndian.PutUint64(model, added)
		s.expectContent(model)
	}))
}

func TestACancelledOperationHasNoEffectAndAnyOtherHasAll(t *testing.T) {
	const size = 8 + 4*piece
	play(t, scene{}, owning(size, checkContent), using(func(s *side, w *remote) {
		r, model, added := random(0), make([]byte, size), uint64(0)
		for round := range harness.Scaled(4, 1) {
			var puts, adds []*spindle.Request
			for i := range 20 {
				puts = append(puts, w.PostPut(8, harness.Payload(round+i, size-8)))
				adds = append(adds, w.PostFetchAdd(0, 1, nil))
			}
			cancelled := map[*spindle.Request]bool{}
			for _, request := range slices.Backward(slices.Concat(puts, adds)) {
				cancelled[request] = r.IntN(2) == 0 && request.Cancel()
			}
			require.NoError(s, w.Flush(s.Ctx), "a cancelled operation does not count")
			worked := func(request *spindle.Request) bool {
				if cancelled[request] {
					require.ErrorIs(s, s.outcome(request), context.Canceled)
				} else {
					require.NoError(s, s.outcome(request))
				}
				return !cancelled[request]
			}
			for i := range puts {
				if worked(puts[i]) {
					harness.Fill(model[8:], round+i)
				}
				if worked(adds[i]) {
					added++
				}
			}
		}
		binary.NativeEndian.PutUint64(model, added)
		s.expectContent(model)
	}))
}
