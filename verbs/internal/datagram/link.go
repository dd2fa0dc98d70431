package datagram

import (
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

// bulkTurn is the most that one SendBulk takes.
const bulkTurn = 64 << 10

// link is a plugins.Link. The endpoint's lock guards it, except where noted.
type link struct {
	e          *endpoint
	id, peerID uint64
	route      Route // nil before the handshake has given one, and after release
	mtu        int
	window     int // in datagrams; the same on both sides

	out    outbound
	in     inbound
	reader reader // belongs to the receiving half, and needs no lock
	// stirred is set, under the lock, whenever Recv has cause to take that.
	stirred atomic.Bool

	err      error // what Recv returns after the ready packets
	peerGone bool  // its goodbye has arrived
	greeted  chan struct{}

	waker       plugins.Waker
	armed       bool
	armedToSend bool

	closed               bool
	closedAt, progressAt time.Duration
	enlisted, timed      bool // in the endpoint's lists
}

func (l *link) Start(w plugins.Waker) {
	l.e.mu.Lock()
	defer l.e.mu.Unlock()
	l.waker = w
}

func (l *link) Send(h plugins.Header, data []byte) plugins.Result {
	l.e.mu.Lock()
	defer l.e.unlock()
	if !l.admit(l.packetsFor(len(data))) {
		return plugins.Full
	}
	l.write(h, data)
	return plugins.Sent
}

// SendBulk gives each packet a record of its own, which the peer need not gather.
func (l *link) SendBulk(h plugins.Header, data []byte) (taken int) {
	l.e.mu.Lock()
	defer l.e.unlock()
	if !l.admit(1) {
		return 0
	}
	for taken < min(len(data), bulkTurn) && l.out.room() > 0 {
		n := min(len(data)-taken, l.mtu-headerSize-recordHeader)
		l.write(h, data[taken:][:n])
		taken += n
	}
	return taken
}

// admit reports whether the peer has room for so many more packets.
func (l *link) admit(packets int) bool {
	e, o := l.e, &l.out
	if (o.unsent != nil || o.room() < packets) && e.port.Pending() {
		e.drain()
	}
	if l.err != nil {
		return false
	}
	fits := o.room() >= packets
	if fits || o.wanted == 0 {
		e.enlist(l) // to transmit, or to start asking for room
	}
	if o.wanted = 0; !fits {
		o.wanted = packets
	}
	return fits
}

// Flush has nothing to do: whatever the link takes, it delivers by itself.
func (*link) Flush() bool { return true }

func (l *link) Recv() (*plugins.Frame, error) {
	e := l.e
	if !e.polled.Load() {
		e.polled.Store(true)
	}
	for {
		f, err := l.reader.next()
		if err != nil {
			l.reject(err)
		} else if f != nil {
			return f, nil
		}
		if l.reader.packet == nil && !l.stirred.Load() && !e.port.Pending() {
			return nil, nil
		}
		if more, err := l.turnPage(); !more {
			return nil, err
		}
	}
}

// turnPage gives the reader the next packet, if there is one.
func (l *link) turnPage() (bool, error) {
	e, r, ready := l.e, &l.reader, &l.in.ready
	e.mu.Lock()
	defer e.unlock()
	l.dropPage()
	if ready.len == 0 && e.port.Pending() {
		e.drain()
	}
	if ready.len == 0 {
		l.stirred.Store(l.err != nil)
		return false, l.err
	}
	r.packet = ready.pop()
	r.rest = r.packet.buf[headerSize:]
	l.offerRoom()
	return true, nil
}

func (l *link) dropPage() {
	if r := &l.reader; r.packet != nil {
		l.e.pool.put(r.packet)
		r.packet, r.rest = nil, nil
	}
}

// reject ends the link at a bad record, behind which nothing can be read.
func (l *link) reject(err error) {
	l.e.mu.Lock()
	defer l.e.unlock()
	l.dropPage()
	l.e.pool.putAll(&l.in.ready)
	l.fail(err)
}

func (l *link) fail(err error) {
	l.err, l.in.due = err, 0
	l.stirred.Store(true)
	l.dropOutbound()
	l.e.enlist(l)
}

func (l *link) hasNews(room bool) bool {
	return l.in.ready.len != 0 || l.err != nil || room && l.out.wanted == 0
}

func (l *link) Arm(room bool) bool {
	if len(l.reader.rest) != 0 {
		return false
	}
	e := l.e
	e.mu.Lock()
	defer e.unlock()
	e.polled.Store(false)
	e.listen()
	l.armed, l.armedToSend = !l.hasNews(room), room
	return l.armed
}

func (l *link) Disarm() {
	l.e.mu.Lock()
	defer l.e.mu.Unlock()
	l.armed = false
}

func (l *link) Trim() {
	l.e.mu.Lock()
	defer l.e.mu.Unlock()
	if r := &l.reader; r.missing == 0 && len(r.rest) == 0 {
		l.dropPage()
		*r = reader{}
	}
}

// serve does what is left to do after the link's state has changed. It reports
// false if the port had no room for all of it.
func (l *link) serve(now time.Duration) bool {
	if l.route == nil {
		return true
	}
	done := l.e.err != nil || l.transmit(now)
	o := &l.out
	if l.armed && l.hasNews(l.armedToSend) {
		l.armed = false
		l.waker.Wake()
	}
	if l.greeted != nil && o.packets.len == 0 {
		close(l.greeted)
		l.greeted = nil
	}
	if l.closed && l.lingered(now) {
		l.release()
		return true
	}
	if !o.waits() {
		o.due = 0
	} else if o.due == 0 {
		o.due = now + l.timeout()
	}
	l.e.schedule(l)
	return done
}
