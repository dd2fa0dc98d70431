package engine

// The command queue takes requests from goroutines that must not wait for mu:
// links, and senders on the eager path. It is a lock-free stack of connections,
// each on it at most once, so it needs no memory and cannot overflow.
const (
	commandPoll  = 1 << iota // the link has been woken
	commandFlush             // the link holds frames
)

func (c *Conn) request(command uint32) {
	if c.command.Or(command) != 0 {
		return
	}
	e := c.e
	for {
		c.nextCommand = e.commands.Load()
		if e.commands.CompareAndSwap(c.nextCommand, c) {
			break
		}
	}
	if e.mu.TryLock() {
		e.rouse()
		e.mu.Unlock()
	} else {
		e.kick()
	}
}

func (e *Engine) obey() {
	for c := e.commands.Swap(nil); c != nil; {
		next := c.nextCommand // a new request may overwrite it after the swap below
		if c.command.Swap(0)&commandFlush != 0 {
			c.wantTurn()
		}
		e.heat(c)
		c = next
	}
}
