package worker

import (
	"time"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/host"
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// leadIn lets the receivers start before the first message is due.
const leadIn = 2 * time.Millisecond

// fan is one process of a fan-out. A message is timed from when it was due,
// so a sender that falls behind is charged for it.
type fan struct {
	*worker
	channels []channel
	message  *payload
	seq      uint64
}

func fanOut(w *worker) (job.Tally, error) {
	e, err := w.endpoint()
	if err != nil {
		return nil, err
	}
	f := &fan{worker: w, message: newPayload(w.Size)}
	run, count := f.receive, 1
	if w.rank == 0 {
		run, count = f.send, w.Processes-1
	}
	if f.channels, err = w.connect(e, 0, count); err != nil {
		return nil, err
	}
	for _, ch := range f.channels {
		if err := w.checkEveryByte(ch, tagCheck, w.rank == 0); err != nil {
			return nil, err
		}
	}
	if _, err := run(w.Ticks()/8 + 1); err != nil {
		return nil, err
	}
	if err := w.ready(); err != nil {
		return nil, err
	}
	return run(w.Ticks())
}

func (f *fan) send(ticks int) (job.Tally, error) {
	due := time.Now().Add(leadIn)
	for range ticks {
		f.waitFor(due)
		f.seq++
		f.message.stamp(f.seq)
		putTime(f.message, due)
		for _, ch := range f.channels {
			if err := ch.Send(f.ctx, tagData, f.message.data); err != nil {
				return nil, err
			}
		}
		due = due.Add(f.Interval)
	}
	return nil, nil
}

func (w *worker) waitFor(due time.Time) {
	for left := time.Until(due); left > 0; left = time.Until(due) {
		if !w.Spin {
			host.Nap(left)
		}
	}
}

func (f *fan) receive(ticks int) (job.Tally, error) {
	delays := make([]time.Duration, ticks)
	for i := range delays {
		f.seq++
		st, err := f.channels[0].Recv(f.ctx, spindle.Match{Tag: tagData}, f.message.data)
		delays[i] = since(f.message.data)
		if err != nil || !f.message.holds(st.N, f.seq) {
			return nil, wrong(f.seq, st, err)
		}
	}
	return percentiles(delays), nil
}
