package remote

import "sync"

// maxEvents bounds the events that wait for a subscriber that blocks.
const maxEvents = 1 << 16

// Connected says that the remote has its first connection with another node,
// whichever side made it.
//
// It and [Disconnected] go, as values and in order, to the EventStream of
// Node.System. A subscriber that blocks delays later events and Shutdown; while
// 65,536 are waiting, further ones are dropped.
type Connected struct {
	// Address is the one in the PIDs of that node's senders.
	Address string
}

// Disconnected says that the last connection with a node has ended.
type Disconnected struct {
	// Address is that of the node's Connected.
	Address string
	// Err is io.EOF if that node left in order, spindle.ErrClosed if this one did,
	// and otherwise says what went wrong.
	Err error
}

type event interface{ event() }

func (Connected) event()    {}
func (Disconnected) event() {}

type events struct {
	mu         sync.Mutex
	waiting    []event
	publishing bool
}

// publish is called under Remote.mu, which orders events, on a goroutine that
// running counts.
func (r *Remote) publish(e event) {
	q := &r.events
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) < maxEvents {
		q.waiting = append(q.waiting, e)
	}
	if !q.publishing {
		q.publishing = true
		r.running.Go(func() {
			for e := q.next(); e != nil; e = q.next() {
				r.guard(func() { r.system.EventStream.Publish(e) })
			}
		})
	}
}

func (q *events) next() event {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.waiting, q.publishing = nil, false
		return nil
	}
	e := q.waiting[0]
	q.waiting = q.waiting[1:]
	return e
}
