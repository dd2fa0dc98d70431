package engine

import (
	"sync"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/matching"
)

// message is one that has come before a receive for it.
type message struct {
	entry    matching.Message[*message]
	lane     *Lane
	length   int
	charge   int         // what its payload costs the budget; 0 until it is pulled
	transfer *inbound    // nil once it is whole
	buffer   *buffer     // nil if small holds it
	loaned   *peerBuffer // or this
	small    [16]byte
	serial   uint64 // in events; 0 unless it is observed
	forced   bool   // pulled for a handler beyond the node's budget
}

var messages = sync.Pool{New: func() any {
	m := &message{}
	m.entry.Value = m
	return m
}}

// enqueue adds a message without a payload to the unexpected queue, and tells
// handlers or else probes of it. They act later, when the caller has filled it.
func (l *Lane) enqueue(tag uint64, length int) *message {
	c, s := l.conn, l.space
	m := messages.Get().(*message)
	m.lane, m.length = l, length
	s.unexpected.Add(&m.entry, c.source, tag)
	l.unread++
	c.unread++
	if c.e.observesIncoming {
		m.serial = c.e.recording.messages
		m.report(event.InsertUnexpected, 0, false)
		l.reportClaim(nil, tag, length)
	}
	if s.handlerFor(tag) != nil {
		if !l.backlog {
			l.offerBacklog()
		}
		return m
	}
	for s.probes.Len() != 0 {
		entry := s.probes.Find(c.source, tag)
		if entry == nil {
			break
		}
		entry.Value.answer(m)
	}
	return m
}

// allocate makes room for the payload, and charges it to the lane.
func (m *message) allocate() []byte {
	if m.length > len(m.small) {
		m.buffer = newBuffer(m.length)
	}
	m.charge = chargeFor(m.length)
	m.lane.loan.held += m.charge
	return m.payload()
}

func (m *message) payload() []byte {
	if m.loaned != nil {
		return m.loaned.view.Data[:m.length]
	}
	if m.buffer != nil {
		return m.buffer.bytes
	}
	return m.small[:m.length]
}

func (m *message) status() Status {
	return Status{Lane: m.lane.conn.main, Tag: m.entry.Tag(), Len: m.length}
}

// discard removes m from its queue and recycles it.
func (m *message) discard() {
	m.reportRemoval(true)
	m.unqueue()
	m.recycle()
}

// unqueue removes m from its queue and from the budget. Its payload stays valid.
func (m *message) unqueue() {
	l := m.lane
	c := l.conn
	m.reportRemoval(false)
	l.space.unexpected.Remove(&m.entry)
	l.unread--
	c.unread--
	freed := m.charge
	l.loan.held -= m.charge
	if m.transfer != nil {
		m.transfer.unhold()
		freed += envelopeCharge
	}
	if m.forced {
		m.forced = false
		c.e.endForcedPull()
	}
	if l.backlog {
		l.offerBacklog() // handlers may have been waiting for this one
	}
	l.release(freed)
	if l.peerRetired && l.unread == 0 {
		l.answerRetire()
	}
	if c.ended {
		c.drainIfEmpty()
	}
}

func (m *message) recycle() {
	m.buffer.release()
	if m.loaned != nil {
		m.loaned.giveBack()
	}
	m.lane, m.transfer, m.buffer, m.loaned, m.charge = nil, nil, nil, nil, 0
	messages.Put(m)
}
