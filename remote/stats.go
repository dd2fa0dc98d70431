package remote

import "sync/atomic"

// Stats are a remote's counters, and what it holds at present.
type Stats struct {
	// Sent counts the user messages that were sent or queued, and Received those
	// that were handed to the actor system.
	Sent, Received uint64

	// Overflowed counts the dead letters that found their node's queue full.
	Overflowed uint64
	// Unreachable counts those whose node could not be reached, or was lost while
	// they were queued.
	Unreachable uint64
	// Unencodable counts those that no codec could encode, or that were too large.
	Unencodable uint64
	// Undecodable counts those from a peer that had an unknown type or codec,
	// could not be decoded, or were too large.
	Undecodable uint64
	// Refused counts those that a peer may not send or that came after Shutdown,
	// and the watches that were refused.
	Refused uint64

	// Nodes is the number of other nodes that are connected.
	Nodes int
	// QueuedBytes is what waits for all nodes, as Config.QueueLimit counts it.
	QueuedBytes int
	// Watching is the number of watches on other nodes' actors, and Watched that of
	// other nodes' watches on actors here.
	Watching, Watched int
}

type counters struct{ sent, received atomic.Uint64 }

// Stats returns the counters.
func (r *Remote) Stats() Stats {
	s := Stats{
		Sent:        r.counters.sent.Load(),
		Received:    r.counters.received.Load(),
		Overflowed:  r.losses[overflowed].count.Load(),
		Unreachable: r.losses[unreachable].count.Load(),
		Unencodable: r.losses[unencodable].count.Load(),
		Undecodable: r.losses[undecodable].count.Load(),
		Refused:     r.losses[refused].count.Load(),
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if s.Nodes = len(r.nodes); r.nodes[r.incarnation] != nil {
		s.Nodes--
	}
	for _, p := range r.peers {
		p.out.count(&s)
		s.Watched += p.watched.len()
	}
	for _, rt := range r.routes {
		if rt.out.peer == nil {
			rt.out.count(&s)
		}
	}
	return s
}

func (o *outbox) count(s *Stats) {
	o.mu.Lock()
	defer o.mu.Unlock()
	s.QueuedBytes += o.charge
	s.Watching += len(o.watches.bySerial)
}
