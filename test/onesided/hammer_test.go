package onesided

import (
	"errors"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/test/internal/harness"
)

// A hammer adds to the first word of a window, and writes up to byte hammered.
const (
	hammered   = 8 + piece + 1000
	hammerSize = hammered + 5000
)

// hammer uses a window from several goroutines, each until a call fails.
type hammer struct {
	s        *side
	w        *remote
	added    atomic.Uint64 // by the calls that have succeeded
	rounds   []atomic.Int64
	failures chan error
}

func (s *side) hammer(w *remote) *hammer {
	h, buf := &hammer{s: s, w: w}, make([]byte, hammerSize-hammered)
	count := func(err error) error {
		if err == nil {
			h.added.Add(1)
		}
		return err
	}
	jobs := []func(round int) error{
		func(int) error { return count(errorOf(w.FetchAdd(s.Ctx, 0, 1))) },
		func(int) (err error) {
			for _, r := range []*spindle.Request{
				w.PostFetchAdd(0, 1, nil), spindle.PostAccumulate(w, 0, spindle.OpSum, []uint64{1}), w.PostFetchAdd(0, 1, nil),
			} {
				err = errors.Join(err, count(s.outcome(r)))
			}
			return err
		},
		func(round int) error {
			if err := w.Put(s.Ctx, 8, harness.Payload(round, hammered-8)); err != nil {
				return err
			}
			return w.Get(s.Ctx, hammered, buf)
		},
	}
	h.rounds, h.failures = make([]atomic.Int64, len(jobs)), make(chan error, len(jobs))
	for i, job := range jobs {
		s.Go(func() {
			var err error
			for ; err == nil; runtime.Gosched() {
				err = errors.Join(job(int(h.rounds[i].Add(1))), s.Ctx.Err())
			}
			h.failures <- err
		})
	}
	return h
}

// hammerBoth returns once both windows of offerBoth are being hammered.
func (s *side) hammerBoth() (hammers []*hammer) {
	for _, w := range s.attachBoth() {
		hammers = append(hammers, s.hammer(w))
	}
	for _, h := range hammers {
		h.awaitProgress()
	}
	return hammers
}

// awaitProgress returns once each goroutine has done a whole round more.
func (h *hammer) awaitProgress() {
	for i := range h.rounds {
		before := h.rounds[i].Load()
		h.s.Until("the hammer to progress", func() bool {
			select {
			case err := <-h.failures:
				require.NoError(h.s, err)
			default:
			}
			return h.rounds[i].Load() > before+1
		})
	}
}

// failsWith waits until each goroutine has met one of the errors, and returns
// what they have added.
func (h *hammer) failsWith(want ...error) uint64 {
	for range h.rounds {
		err := harness.Take(h.s.Side, "the hammer to fail", h.failures)
		assert.True(h.s, slices.ContainsFunc(want, func(target error) bool { return errors.Is(err, target) }), "got %q, want one of %q", err, want)
	}
	return h.added.Load()
}
