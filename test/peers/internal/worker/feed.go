package worker

import (
	"time"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// feed times each paced message until a receiver has it.
func feed(w *worker) (job.Tally, error) {
	ticks := func(share int) int { return max(1, w.Ticks()/share) }
	warmUp, timed := ticks(warmUpShare)*w.Goroutines, ticks(1)*w.Goroutines

	book, delays := newLedger(w.Goroutines, w.Size), make([]time.Duration, 0, warmUp+timed)
	complete := make(chan []time.Duration, 2)
	do, err := w.openSends(func(data []byte) {
		if err := book.enter(data); err != nil {
			w.fail(err)
			return
		}
		if delays = append(delays, since(data)); len(delays) == warmUp {
			complete <- delays
		} else if len(delays) == warmUp+timed {
			complete <- delays[warmUp:]
		}
	})
	if err != nil {
		return nil, err
	}
	sources := newSources(w.Goroutines, w.Size)
	return w.phases(func(share int) (job.Tally, error) {
		switch {
		case w.rank == 0:
			first := time.Now().Add(leadIn)
			return nil, together(len(sources), func(i int) error { return w.pace(do, &sources[i], first, ticks(share)) })
		case w.receives():
			return percentiles(<-complete), nil
		default:
			return nil, nil
		}
	})
}

// pace times a lone sender's message from when it was due, as a fan-out does.
// A crowd cannot spin, and is due all at once. Go's timers are late by more
// than a delivery takes, so its messages are timed from when their sender woke.
func (w *worker) pace(do send, s *source, due time.Time, ticks int) error {
	for range ticks {
		if w.Goroutines == 1 {
			w.waitFor(due)
			putTime(s.payload, due)
		} else {
			time.Sleep(time.Until(due))
			putTime(s.payload, time.Now())
		}
		if err := do(s.next()); err != nil {
			return err
		}
		due = due.Add(w.Interval)
	}
	return nil
}
