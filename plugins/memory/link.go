package memory

import (
	"encoding/binary"
	"io"
	"sync"

	"github.com/spindle-go/spindle/plugins"
)

const (
	// A record is the header's Op and Arg, the payload's length and the payload.
	recordHeader = 16
	bulkTurn     = 64 << 10
)

// link is one end of a pair. The sender appends records to the peer's inbox,
// which the peer swaps for its reading buffer once that is used up, so no
// sender writes where a returned frame lies.
type link struct {
	mu       *sync.Mutex // one for the pair; guards every field below of both ends
	peer     *link
	capacity int

	inbox   []byte
	reading []byte
	offset  int // of the next record in reading
	frame   plugins.Frame

	waker       plugins.Waker
	armed, room bool
	refused     int // the size of the record that last did not fit
	closed      bool
}

func newLinks(capacity int) (a, b *link) {
	mu := &sync.Mutex{}
	a, b = &link{mu: mu, capacity: capacity}, &link{mu: mu, capacity: capacity}
	a.peer, b.peer = b, a
	return a, b
}

func (l *link) Start(w plugins.Waker) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waker = w
}

func (l *link) unread() int { return len(l.inbox) + len(l.reading) - l.offset }

func (l *link) fits(record int) bool {
	queued := l.peer.unread()
	return queued == 0 || queued+record <= l.capacity
}

func (l *link) wake() {
	if l.armed {
		l.armed = false
		l.waker.Wake()
	}
}

func (l *link) put(h plugins.Header, data []byte) bool {
	to := l.peer
	if record := recordHeader + len(data); to.closed || !l.fits(record) {
		l.refused = record
		return false
	}
	to.inbox = binary.LittleEndian.AppendUint32(to.inbox, h.Op)
	to.inbox = binary.LittleEndian.AppendUint64(to.inbox, h.Arg)
	to.inbox = binary.LittleEndian.AppendUint32(to.inbox, uint32(len(data)))
	to.inbox = append(to.inbox, data...)
	to.wake()
	return true
}

func (l *link) Send(h plugins.Header, data []byte) plugins.Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.put(h, data) {
		return plugins.Full
	}
	return plugins.Sent
}

func (l *link) SendBulk(h plugins.Header, data []byte) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	// The floor keeps a tiny capacity from costing a wake-up per byte.
	n := min(len(data), bulkTurn, max(l.capacity/4, 1<<10))
	if !l.put(h, data[:n]) {
		return 0
	}
	return n
}

func (*link) Flush() bool { return true }

func (l *link) Recv() (*plugins.Frame, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unread() == 0 {
		if l.peer.closed {
			return nil, io.EOF
		}
		return nil, nil
	}
	if l.offset == len(l.reading) {
		l.reading, l.inbox, l.offset = l.inbox, l.reading[:0], 0
	}
	record := l.reading[l.offset:]
	end := recordHeader + int(binary.LittleEndian.Uint32(record[12:]))
	l.frame = plugins.Frame{
		Header: plugins.Header{Op: binary.LittleEndian.Uint32(record), Arg: binary.LittleEndian.Uint64(record[4:])},
		Data:   record[recordHeader:end:end],
	}
	l.offset += end
	if from := l.peer; from.room && from.fits(from.refused) {
		from.wake()
	}
	return &l.frame, nil
}

func (l *link) Arm(room bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	ready := l.unread() > 0 || l.peer.closed || room && l.fits(l.refused)
	l.armed, l.room = !ready, room
	return l.armed
}

func (l *link) Disarm() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.armed = false
}

func (l *link) Trim() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unread() == 0 {
		l.release()
	}
}

func (l *link) release() { l.inbox, l.reading, l.offset, l.frame = nil, nil, 0, plugins.Frame{} }

func (l *link) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed, l.armed = true, false
	l.release()
	l.peer.wake()
	return nil
}
