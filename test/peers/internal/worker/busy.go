package worker

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// busy measures the background's pace before, during and after the traffic.
// The quiet windows lie on both sides, so that a drift cancels out.
func busy(w *worker) (job.Tally, error) {
	r, err := w.checkedRally()
	if err != nil {
		return nil, err
	}
	if err := w.ready(); err != nil {
		return nil, err
	}
	b := startBackground()
	defer b.stop()
	time.Sleep(w.Duration / 8) // the heap reaches its size

	tally := job.Tally{}
	traffic := func() (err error) {
		if w.leads {
			tally, err = w.openLoop(r)
			return err
		}
		return r.answer(uint64(w.Ticks()))
	}
	quiet := func() error {
		time.Sleep(w.Duration / 2)
		return nil
	}
	var paces [3]float64
	for i, window := range []func() error{quiet, traffic, quiet} {
		if _, err := w.meet(""); err != nil {
			return nil, err
		}
		start, steps := time.Now(), b.steps()
		if err := window(); err != nil {
			return nil, err
		}
		paces[i] = float64(b.steps()-steps) / time.Since(start).Seconds()
	}
	tally[job.WorkQuiet], tally[job.WorkLoaded] = (paces[0]+paces[2])/2, paces[1]
	_, err = w.meet("") // the other's last window ends under the same load
	return tally, err
}

// openLoop sends on schedule whether or not the answers have come, so that
// every system carries the same traffic. A round trip is timed from its Send:
// how late a timer is under this load says nothing of the transport.
func (w *worker) openLoop(r *rally) (job.Tally, error) {
	sent := make([]atomic.Int64, w.Ticks()) // since start
	delays := make([]time.Duration, len(sent))
	start := time.Now()
	send := func(i int, seq uint64) error {
		time.Sleep(time.Duration(i+1)*w.Interval - time.Since(start))
		r.out.stamp(seq)
		sent[i].Store(int64(time.Since(start)))
		return r.ch.Send(r.ctx, r.tag, r.out.data)
	}
	receive := func(i int, seq uint64) error {
		if st, err := r.ch.Recv(r.ctx, spindle.Match{Tag: r.tag}, r.in.data); err != nil || !r.in.holds(st.N, seq+1) {
			return wrong(seq+1, st, err)
		}
		delays[i] = time.Since(start) - time.Duration(sent[i].Load())
		return nil
	}
	halves := []func(int, uint64) error{send, receive}
	if err := together(len(halves), func(half int) (err error) {
		for i := 0; i < len(sent) && err == nil; i++ {
			err = halves[half](i, r.seq+2*uint64(i))
		}
		return err
	}); err != nil {
		return nil, err
	}
	return percentiles(delays), nil
}

// background is one goroutine per processor that computes, allocates and never yields.
type background struct {
	counters []counter
	over     atomic.Bool
	running  sync.WaitGroup
}

type counter struct {
	atomic.Uint64
	_ [120]byte
}

// cell has a pointer, so that the collector must scan it.
type cell struct {
	next  *cell
	words [15]uint64
}

func startBackground() *background {
	b := &background{counters: make([]counter, runtime.GOMAXPROCS(0))}
	for i := range b.counters {
		b.running.Go(func() { b.churn(&b.counters[i]) })
	}
	return b
}

// churn keeps 2 MiB of lists alive, and replaces one at each step.
func (b *background) churn(steps *counter) {
	lists := make([]*cell, 1024)
	for step := uint64(0); !b.over.Load(); step = steps.Add(1) {
		var list *cell
		for range 16 {
			list = &cell{next: list}
			for i := range list.words {
				list.words[i] = pattern(step, i)
			}
		}
		lists[step%uint64(len(lists))] = list
	}
}

func (b *background) steps() (sum uint64) {
	for i := range b.counters {
		sum += b.counters[i].Load()
	}
	return sum
}

func (b *background) stop() {
	b.over.Store(true)
	b.running.Wait()
}
