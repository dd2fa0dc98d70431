package worker

import (
	"time"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// concurrent gives each tag a goroutine on either side. An empty message ends a phase.
func concurrent(w *worker) (job.Tally, error) {
	ch, err := w.pair()
	if err != nil {
		return nil, err
	}
	rallies := make([]*rally, w.Goroutines)
	if err := together(len(rallies), func(i int) error {
		rallies[i] = w.newRally(ch, tagAt(i))
		return w.checkBothWays(ch, tagAt(i))
	}); err != nil {
		return nil, err
	}
	if !w.leads {
		return nil, w.follow(func() error {
			return together(len(rallies), func(i int) error { return rallies[i].answerAll() })
		})
	}
	if _, err := serveAll(rallies, w.Duration/8); err != nil {
		return nil, err
	}
	if err := w.ready(); err != nil {
		return nil, err
	}
	return serveAll(rallies, w.Duration)
}

func serveAll(rallies []*rally, span time.Duration) (job.Tally, error) {
	trips, elapsed, err := repeat(len(rallies), span, func(i int) error { return rallies[i].serve(1) })
	if err != nil {
		return nil, err
	}
	return carried(2*trips, elapsed), together(len(rallies), func(i int) error {
		r := rallies[i]
		return r.ch.Send(r.ctx, r.tag, nil)
	})
}

func (r *rally) answerAll() error {
	for ; ; r.seq += 2 {
		st, err := r.ch.Recv(r.ctx, spindle.Match{Tag: r.tag}, r.in.data)
		if err == nil && st.N == 0 {
			return nil
		}
		if err != nil || !r.in.holds(st.N, r.seq) {
			return wrong(r.seq, st, err)
		}
		r.out.stamp(r.seq + 1)
		if err := r.ch.Send(r.ctx, r.tag, r.out.data); err != nil {
			return err
		}
	}
}
