package fault

import "github.com/spindle-go/spindle/plugins"

const minBulkTurn, maxBulkTurn = 256, 32 << 10

func (l *link) Send(h plugins.Header, data []byte) plugins.Result {
	l.lock()
	defer l.mu.Unlock()
	switch {
	case !l.cut && l.out.clear():
		result := l.inner.Send(h, data)
		l.progress(result != plugins.Full)
		return result
	case !l.take(h, data, false):
		return plugins.Full
	case l.drain():
		return plugins.Sent
	}
	return plugins.Held
}

func (l *link) SendBulk(h plugins.Header, data []byte) int {
	l.lock()
	defer l.mu.Unlock()
	if !l.cut && l.out.clear() {
		n := l.inner.SendBulk(h, data)
		l.progress(n > 0)
		return n
	}
	turn := int64(maxBulkTurn)
	if l.out.rate > 0 {
		// The peer should see a steady trickle, not silence between lumps.
		turn = min(max(l.out.rate/100, minBulkTurn), turn)
	}
	data = data[:min(len(data), int(turn))]
	if !l.take(h, data, true) {
		return 0
	}
	l.drain()
	return len(data)
}

func (l *link) Flush() bool {
	l.lock()
	defer l.mu.Unlock()
	done := l.drain()
	l.flushRefused = len(l.out.queue) > 0
	return done
}

func (l *link) progress(made bool) {
	if made {
		l.poll = 0
	}
}

func (l *link) take(h plugins.Header, data []byte, bulk bool) bool {
	if !l.out.hasRoom() {
		l.drain()
	}
	if l.sendRefused = l.cut || !l.out.hasRoom(); l.sendRefused {
		return false
	}
	l.out.push(h, data, bulk)
	return true
}

// drain passes on the frames that are due, and reports whether nothing is left
// here or in the inner link.
func (l *link) drain() bool {
	for !l.cut {
		p, cut := l.out.next()
		if p == nil {
			l.innerFull = !l.inner.Flush()
			if cut {
				l.sever()
			}
			break
		}
		if l.innerFull = !l.forward(p); l.innerFull {
			break
		}
		l.out.pop()
		l.progress(true)
	}
	return !l.cut && !l.innerFull && len(l.out.queue) == 0
}

func (l *link) forward(p *parcel) bool {
	if !p.bulk {
		return l.inner.Send(p.Header, p.Data) != plugins.Full
	}
	for len(p.Data) > 0 {
		n := l.inner.SendBulk(p.Header, p.Data)
		if n == 0 {
			return false
		}
		p.Data, l.out.bytes = p.Data[n:], l.out.bytes-int64(n)
	}
	return true
}

// tookRoom reports, once, that the lane no longer stands in the way of a call
// that it refused.
func (l *link) tookRoom() bool {
	if l.sendRefused && l.out.hasRoom() || l.flushRefused && len(l.out.queue) == 0 {
		l.sendRefused, l.flushRefused = false, false
		return true
	}
	return false
}
