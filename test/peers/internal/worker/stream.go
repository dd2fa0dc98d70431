package worker

import (
	"fmt"

	"github.com/spindle-go/spindle"

	"github.com/spindle-go/spindle/test/peers/internal/job"
)

func stream(w *worker) (job.Tally, error) {
	if w.Handler && !w.leads {
		return nil, streamIntoHandler(w)
	}
	ch, err := w.pair()
	if err != nil {
		return nil, err
	}
	if err := w.checkEveryByte(ch, tagCheck, w.leads); err != nil {
		return nil, err
	}
	ctx, p, next := w.ctx, newPayload(w.Size), uint64(1)
	fill(p.data, 0) // pages that were never written are too cheap to read
	if w.leads {
		return w.runLegs(ch, 1, func(n uint64) error {
			seq, end := next, next+n
			for next = end; seq != end; seq++ {
				p.stamp(seq)
				if err := ch.Send(ctx, tagData, p.data); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return w.runLegs(ch, 1, func(n uint64) error {
		seq, end := next, next+n
		for next = end; seq != end; seq++ {
			if st, err := ch.Recv(ctx, spindle.Match{Tag: tagData}, p.data); err != nil || !p.holds(st.N, seq) {
				return wrong(seq, st, err)
			}
		}
		return nil
	})
}

// sink is a stream's follower as a handler. Spindle calls it for one message at a time.
type sink struct {
	size                 int
	checked, seq, legEnd uint64
	// phases gets nil at the end of each phase, or an error.
	phases chan error
}

func streamIntoHandler(w *worker) error {
	node, _, err := w.spindlePair()
	if err != nil {
		return err
	}
	s := &sink{size: w.Size, seq: 1, phases: make(chan error, 1)}
	node.Handle(spindle.AnyTag, s.handle)
	return w.follow(func() error { return <-s.phases })
}

func (s *sink) handle(m spindle.Message) {
	switch {
	case m.Tag == tagData && len(m.Data) == s.size && holdsSeq(m.Data, s.seq):
		s.seq++
	case m.Tag == tagCheck:
		if err := verify(m.Data, s.size, s.checked); err != nil {
			s.report(err)
		}
		s.checked++
		return
	case m.Tag != tagControl || len(m.Data) != 8:
		s.report(wrong(s.seq, spindle.Status{Tag: m.Tag, N: len(m.Data)}, nil))
		return
	case le.Uint64(m.Data) == endOfPhase:
		s.report(nil)
		return
	default:
		s.legEnd = s.seq + le.Uint64(m.Data)
	}
	if s.seq == s.legEnd {
		if err := m.Reply(tagControl, make([]byte, 8)); err != nil {
			s.report(fmt.Errorf("acknowledge: %w", err))
		}
	}
}

// report never blocks. Phases take turns, so only an error after another is dropped.
func (s *sink) report(err error) {
	select {
	case s.phases <- err:
	default:
	}
}
