package engine

import (
	"context"

	"github.com/spindle-go/spindle/internal/errs"
	"github.com/spindle-go/spindle/matching"
)

// Probe waits for a message that no receive or handler takes, and leaves it.
func (s *Space) Probe(ctx context.Context, from *Lane, m Match) (Status, error) {
	if err := ctx.Err(); err != nil {
		return Status{}, err
	}
	r := newRequest(kindProbe, s, from, nil)
	s.e.lock()
	s.e.calls++
	r.activate(m)
	if msg := s.find(from, m); msg != nil {
		r.answer(msg)
	} else if err := s.exhausted(from); err != nil {
		r.complete(err)
	} else {
		s.probes.Add(&r.posted, pattern(from, m))
	}
	return r.result(ctx)
}

// answerProbes completes the probes whose message was meant for a handler that
// has been removed.
func (s *Space) answerProbes() {
	if s.probes.Len() == 0 || s.unexpected.Len() == 0 {
		return
	}
	probes := s.probes.OfSource(matching.AnySource)
	for src := range s.e.conns {
		probes = append(probes, s.probes.OfSource(src)...)
	}
	for _, r := range probes {
		p := r.posted.Pattern()
		if msg := s.find(r.lane, Match{p.Tag, p.Ignore}); msg != nil {
			r.answer(msg)
		}
	}
}

// answer completes a probe.
func (r *Request) answer(msg *message) {
	r.space.probes.Remove(&r.posted)
	r.status = msg.status()
	r.complete(nil)
}

// TryProbe is Probe, but returns ErrWouldBlock instead of waiting.
func (s *Space) TryProbe(from *Lane, m Match) (Status, error) {
	e := s.e
	e.lock()
	defer e.unlock()
	msg := s.find(from, m)
	if msg == nil {
		// A loop of probes must not depend on another goroutine getting to run.
		if from != nil {
			e.heat(from.conn)
		}
		e.serveLinks(nil, false)
		if e.deliverable.len != 0 {
			e.rouse()
		}
		e.keepUp(e.now())
		msg = s.find(from, m)
	}
	if msg != nil {
		return msg.status(), nil
	}
	if err := s.exhausted(from); err != nil {
		return Status{}, err
	}
	return Status{}, errs.ErrWouldBlock
}
