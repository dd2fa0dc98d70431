package worker

import (
	"errors"
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// sparse times each round trip from its Send, and both processes' CPU over all of them.
func sparse(w *worker) (job.Tally, error) {
	r, err := w.checkedRally()
	if err != nil {
		return nil, err
	}
	if _, err := w.pacedRally(r, w.Ticks()/8+1); err != nil {
		return nil, err
	}
	if err := w.ready(); err != nil {
		return nil, err
	}
	start := time.Now()
	before, errBefore := host.CPUTime()
	tally, err := w.pacedRally(r, w.Ticks())
	after, errAfter := host.CPUTime()
	if err := errors.Join(err, errBefore, errAfter); err != nil {
		return nil, err
	}
	tally[job.CPU], tally[job.Elapsed] = float64(after-before), float64(time.Since(start))
	return tally, nil
}

func (w *worker) pacedRally(r *rally, ticks int) (job.Tally, error) {
	if !w.leads {
		return job.Tally{}, r.answer(uint64(ticks))
	}
	delays := make([]time.Duration, ticks)
	due := time.Now()
	for i := range delays {
		due = due.Add(w.Interval)
		time.Sleep(time.Until(due))
		start := time.Now()
		if err := r.serve(1); err != nil {
			return nil, err
		}
		delays[i] = time.Since(start)
	}
	return percentiles(delays), nil
}
