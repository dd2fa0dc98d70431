package worker

import (
	"context"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// rally is one side of a ping-pong on one tag.
type rally struct {
	ctx     context.Context
	ch      channel
	tag     spindle.Tag
	out, in *payload
	seq     uint64
}

func (w *worker) newRally(ch channel, tag spindle.Tag) *rally {
	r := &rally{ctx: w.ctx, ch: ch, tag: tag, in: newPayload(w.Size), seq: 1}
	if r.out = r.in; w.Work != job.Echo {
		r.out = newPayload(w.Size)
	}
	// Pages that were never written are all one page, and too cheap to read.
	fill(r.out.data, 0)
	fill(r.in.data, 0)
	return r
}

// serve makes n round trips.
func (r *rally) serve(n uint64) error {
	ctx, ch, out, in, match := r.ctx, r.ch, r.out, r.in, spindle.Match{Tag: r.tag}
	seq := r.seq
	for r.seq += 2 * n; seq != r.seq; seq += 2 {
		out.stamp(seq)
		if err := ch.Send(ctx, match.Tag, out.data); err != nil {
			return err
		}
		if st, err := ch.Recv(ctx, match, in.data); err != nil || !in.holds(st.N, seq+1) {
			return wrong(seq+1, st, err)
		}
	}
	return nil
}

// answer is the other side of serve.
func (r *rally) answer(n uint64) error {
	ctx, ch, out, in, match := r.ctx, r.ch, r.out, r.in, spindle.Match{Tag: r.tag}
	seq := r.seq
	for r.seq += 2 * n; seq != r.seq; seq += 2 {
		if st, err := ch.Recv(ctx, match, in.data); err != nil || !in.holds(st.N, seq) {
			return wrong(seq, st, err)
		}
		out.stamp(seq + 1)
		if err := ch.Send(ctx, match.Tag, out.data); err != nil {
			return err
		}
	}
	return nil
}

// checkedRally connects the pair and checks every byte.
func (w *worker) checkedRally() (*rally, error) {
	ch, err := w.pair()
	if err != nil {
		return nil, err
	}
	return w.newRally(ch, tagData), w.checkBothWays(ch, tagCheck)
}

func pingPong(w *worker) (job.Tally, error) {
	r, err := w.checkedRally()
	if err != nil {
		return nil, err
	}
	if w.leads {
		return w.runLegs(r.ch, 2, r.serve)
	}
	return w.runLegs(r.ch, 2, r.answer)
}
