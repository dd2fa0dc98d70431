package engine

// Stats are a connection's counters; the root package documents them.
type Stats struct {
	MessagesSent, BytesSent, MessagesReceived, BytesReceived uint64
	QueuedSends, QueuedBytes                                 int
	UnmatchedMessages, UnmatchedBytes                        int
	Credit                                                   int
}

// Stats returns the connection's counters, and this lane's credit.
func (l *Lane) Stats() Stats {
	c := l.conn
	c.e.lock()
	defer c.e.mu.Unlock()
	return l.stats()
}

func (l *Lane) stats() Stats {
	c := l.conn
	c.tx.Lock()
	defer c.tx.Unlock()
	s := Stats{
		MessagesSent: c.sent.messages, BytesSent: c.sent.bytes,
		MessagesReceived: c.received.messages, BytesReceived: c.received.bytes,
		QueuedSends: len(c.outbound), UnmatchedMessages: c.unread, Credit: l.credit,
	}
	for _, r := range c.outbound {
		s.QueuedBytes += r.status.Len - r.sender.Moved()
	}
	for _, l := range c.lanes {
		s.UnmatchedBytes += l.loan.held + l.loan.heldEnvelopes*envelopeCharge
		s.QueuedSends += l.queue.len
		for n := l.queue.head; n != nil; n = n.next {
			s.QueuedBytes += n.value.status.Len
		}
	}
	return s
}
