package actors

import "sync"

// door is where a listener's handshake leaves a link for an existing connection.
// A message would be dropped, with the link in it, if that had just stopped.
type door struct {
	mu      sync.Mutex
	waiting *outcome
	shut    bool
}

// hand gives o to c's actor, in place of one that it has not taken yet.
func (c *Conn) hand(o outcome) {
	c.door.mu.Lock()
	unwanted := &o
	if !c.door.shut {
		unwanted, c.door.waiting = c.door.waiting, &o
	}
	c.door.mu.Unlock()
	if unwanted != nil {
		unwanted.close(c.node)
	}
	c.mailbox.tell(joined{})
}

// take returns what waits, or nil. With shut, nothing will be left again.
func (d *door) take(shut bool) *outcome {
	d.mu.Lock()
	defer d.mu.Unlock()
	o := d.waiting
	d.waiting, d.shut = nil, shut
	return o
}
