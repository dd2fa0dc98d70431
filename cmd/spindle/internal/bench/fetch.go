package bench

import (
	"context"
	"fmt"
	"math"
	"time"
)

const (
	// slowOperation is long enough for a clock read not to matter.
	slowOperation = time.Microsecond
	// batchTime is what a batch of faster operations should take.
	batchTime = 4 * time.Microsecond
)

// batchFor returns how many operations of ns nanoseconds to time as one.
func batchFor(ns float64) int {
	if ns >= float64(slowOperation) {
		return 1
	}
	return int(math.Ceil(float64(batchTime) / max(ns, 1)))
}

// fetch times Gets or FetchAdds, each after the last has returned. It reads the
// clock once per batch, which it sizes by the pass before.
func (d *dialler) fetch(ctx context.Context, p pass, duration time.Duration, result *Result) error {
	batch, batches := max(d.batch, 1), new(histogram)
	start := time.Now()
	for before := time.Duration(0); before < duration || batches.count == 0; {
		var err error
		switch {
		case d.test == Atomic:
			err = d.add(ctx, batch)
		case p.everyByte:
			err = d.getChecked(ctx, batch)
		default:
			err = d.get(ctx, batch)
		}
		if err != nil {
			return err
		}
		now := time.Since(start)
		batches.add(now - before)
		before = now
	}
	result.Messages, result.Batch = batches.count*uint64(batch), batch
	result.Times = timesOf(batches, batch)
	result.setThroughput(batches.sum)
	d.batch = batchFor(result.P50)
	return nil
}

// windowSeq names the payload that the listener's window holds for Get.
const windowSeq = 0

// get spoils both ends of the buffer each time, so that a Get which does nothing fails.
func (d *dialler) get(ctx context.Context, n int) error {
	remote, in, end := d.remote, d.in, len(d.in)-1
	first, last := d.out[0], d.out[end]
	for range n {
		in[0], in[end] = ^first, ^last
		if err := remote.Get(ctx, 0, in); err != nil {
			return err
		}
		if in[0] != first || in[end] != last {
			return errWrongBytes
		}
	}
	return nil
}

func (d *dialler) getChecked(ctx context.Context, n int) error {
	for range n {
		for i, b := range d.out {
			d.in[i] = ^b
		}
		if err := d.remote.Get(ctx, 0, d.in); err != nil {
			return err
		}
		if !filled(d.in, windowSeq) {
			return errWrongBytes
		}
	}
	return nil
}

func (d *dialler) add(ctx context.Context, n int) error {
	remote, want := d.remote, d.added
	for d.added += uint64(n); want != d.added; want++ {
		old, err := remote.FetchAdd(ctx, 0, 1)
		if err != nil {
			return err
		}
		if old != want {
			return fmt.Errorf("FetchAdd %d returned %d", want, old)
		}
	}
	return nil
}
