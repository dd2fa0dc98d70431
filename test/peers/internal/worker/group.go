package worker

import (
	"context"
	"fmt"
	"time"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/group"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// formGroup makes one group of all the processes, which rank 0 leads.
func (w *worker) formGroup() (*group.Group, error) {
	w.leads = w.rank == 0
	e, err := w.openNode()
	if err != nil {
		return nil, err
	}
	addr, err := e.listen()
	if err != nil {
		return nil, err
	}
	addrs, err := w.meet(addr)
	if err != nil {
		return nil, err
	}
	g, err := group.Form(w.ctx, e.node, "peers", w.rank, addrs)
	if err != nil {
		return nil, err
	}
	w.cleanUp = append(w.cleanUp, g.Close)
	return g, nil
}

// star is the channel for a group's legs: between rank 0 and all the others, so
// that a leg is over only when every rank has finished it.
type star struct{ g *group.Group }

func (s star) peers() (first, end int) {
	if s.g.Rank() == 0 {
		return 1, s.g.Size()
	}
	return 0, 1
}

func (s star) Send(ctx context.Context, tag spindle.Tag, data []byte) (err error) {
	for rank, end := s.peers(); rank < end && err == nil; rank++ {
		err = s.g.Send(ctx, rank, tag, data)
	}
	return err
}

func (s star) Recv(ctx context.Context, m spindle.Match, buf []byte) (_ spindle.Status, err error) {
	for rank, end := s.peers(); rank < end && err == nil; rank++ {
		_, err = s.g.Recv(ctx, rank, m, buf)
	}
	return spindle.Status{}, err
}

func barriers(w *worker) (job.Tally, error) {
	g, err := w.formGroup()
	if err != nil {
		return nil, err
	}
	if err := w.checkBarrier(g); err != nil {
		return nil, err
	}
	return w.runLegs(star{g}, 1, func(n uint64) (err error) {
		for ; n > 0 && err == nil; n-- {
			err = g.Barrier(w.ctx)
		}
		return err
	})
}

// checkBarrier has the last rank come late, and sees that nobody leaves before it.
func (w *worker) checkBarrier(g *group.Group) error {
	if w.rank == w.Processes-1 {
		time.Sleep(time.Millisecond)
	}
	entered := []int64{time.Now().UnixNano()}
	if err := g.Barrier(w.ctx); err != nil {
		return err
	}
	left := time.Now().UnixNano()
	if err := group.AllReduce(w.ctx, g, group.Max, entered); err != nil {
		return err
	}
	if left < entered[0] {
		return fmt.Errorf("rank %d left a barrier before another had entered it", w.rank)
	}
	return nil
}

func broadcasts(w *worker) (job.Tally, error) {
	g, err := w.formGroup()
	if err != nil {
		return nil, err
	}
	p := newPayload(w.Size)
	for _, root := range []int{0, w.Processes - 1} {
		if w.rank == root {
			fill(p.data, uint64(root))
		}
		if err := g.Bcast(w.ctx, root, p.data); err != nil {
			return nil, err
		}
		if err := verify(p.data, w.Size, uint64(root)); err != nil {
			return nil, err
		}
	}
	seq, rotate := uint64(1), w.Work == job.Bcast
	return w.runLegs(star{g}, 1, func(n uint64) error {
		for end := seq + n; seq != end; seq++ {
			root := 0
			if rotate {
				root = int(seq % uint64(w.Processes))
			}
			if w.rank == root {
				p.stamp(seq)
			}
			if err := g.Bcast(w.ctx, root, p.data); err != nil || !p.holds(w.Size, seq) {
				return wrong(seq, spindle.Status{N: w.Size}, err)
			}
		}
		return nil
	})
}

func allReduces(w *worker) (job.Tally, error) {
	g, err := w.formGroup()
	if err != nil {
		return nil, err
	}
	values := make([]float64, (w.Size+7)/8)
	for i := range values {
		values[i] = float64(i + w.rank)
	}
	if err := group.AllReduce(w.ctx, g, group.Sum, values); err != nil {
		return nil, err
	}
	for i, v := range values {
		if v != w.total(i) {
			return nil, fmt.Errorf("element %d of the checked all-reduce is %v, not %v", i, v, w.total(i))
		}
	}
	clear(values) // anything else would grow with every sum
	seq, head, tail := 1, &values[0], &values[len(values)-1]
	return w.runLegs(star{g}, 1, func(n uint64) error {
		for end := seq + int(n); seq != end; seq++ {
			*head, *tail = float64(seq+w.rank), float64(seq+w.rank)
			if err := group.AllReduce(w.ctx, g, group.Sum, values); err != nil {
				return err
			}
			if want := w.total(seq); *head != want || *tail != want {
				return fmt.Errorf("all-reduce %d gave %v and %v, not %v", seq, *head, *tail, want)
			}
		}
		return nil
	})
}

// total is the sum of base + rank over all ranks.
func (w *worker) total(base int) float64 {
	return float64(base*w.Processes + w.Processes*(w.Processes-1)/2)
}
