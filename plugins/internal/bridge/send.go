package bridge

import "github.com/spindle-go/spindle/plugins"

// burstBytes is how much is coalesced behind a frame that had to be held.
const burstBytes = 64 << 10

type outbox struct {
	room         int    // in a packet, after its head
	next, freed  uint16 // the next packet's number, and how many the peer has released
	count        uint64 // of all packets
	head         [HeadBytes]byte
	held         []byte // records that wait for credit or for the endpoint
	heldFrom     int    // where the next packet begins in held
	withEndpoint bool   // it may have a packet that needs Poll
}

func (o *outbox) credit() bool { return o.next-o.freed < window }

func (l *link) Send(h plugins.Header, data []byte) plugins.Result {
	l.mu.Lock()
	o, result := &l.out, plugins.Sent
	putRecord(o.head[packetHead:], h, len(data))
	if len(o.held) != 0 || recordHead+len(data) > o.room || !l.emit(recordHead, data) {
		result = l.hold(data)
	} else if o.withEndpoint {
		result = plugins.Held
	}
	l.mu.Unlock()
	return result
}

func (l *link) SendBulk(h plugins.Header, data []byte) int {
	n := min(len(data), l.out.room-recordHead, plugins.MaxFrame)
	if l.Send(h, data[:n]) == plugins.Full {
		return 0
	}
	return n
}

// emit sends the next packet, if it can: extra bytes of head, and body.
func (l *link) emit(extra int, body []byte) bool {
	o := &l.out
	if !o.credit() || !l.transmit(packetHead+extra, body) {
		return false
	}
	o.next++
	return true
}

func (l *link) transmit(head int, body []byte) bool {
	if l.still {
		return false
	}
	o := &l.out
	le.PutUint16(o.head[:], o.next)
	le.PutUint16(o.head[2:], l.in.next)
	switch l.endpoint.Send(o.head[:head], body) {
	case plugins.Full:
		return false
	case plugins.Held:
		o.withEndpoint = true
	}
	o.count++
	l.in.told, l.in.owed = l.in.next, false
	l.ringIfAsleep()
	return true
}

// giveCredit is for when no packet of ours has carried it.
func (l *link) giveCredit() { l.transmit(packetHead, nil) }

// hold copies the record whose head Send has written.
func (l *link) hold(data []byte) plugins.Result {
	o := &l.out
	l.poll()
	l.push()
	if len(o.held) != 0 && len(o.held)+recordHead+len(data) > burstBytes {
		return plugins.Full
	}
	if o.held == nil {
		o.held = make([]byte, 0, recordHead+plugins.MaxFrame)
	}
	o.held = append(append(o.held, o.head[packetHead:]...), data...)
	l.push()
	return plugins.Held
}

// push sends as much of what is held as it can, and drops it if nobody would read it.
func (l *link) push() {
	o := &l.out
	for o.heldFrom < len(o.held) && !l.still {
		end := min(o.heldFrom+o.room, len(o.held))
		if !l.emit(0, o.held[o.heldFrom:end]) {
			return
		}
		o.heldFrom = end
	}
	o.held, o.heldFrom = o.held[:0], 0
}

func (l *link) Flush() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.flushed() {
		return true
	}
	l.poll()
	l.push()
	return l.flushed()
}

func (l *link) flushed() bool { return !l.sending() && len(l.out.held) == 0 }

func (l *link) sending() bool {
	o := &l.out
	o.withEndpoint = o.withEndpoint && !l.still && l.endpoint.Sending()
	return o.withEndpoint
}
