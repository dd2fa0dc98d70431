package faults

import (
	"net"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle/test/internal/harness"
)

// A direction through a cutter.
const (
	toListener = iota
	toDialler
)

// cut says where and how a pair of sockets ends.
type cut struct {
	direction, after int  // after so many more bytes that way
	reset            bool // RST in place of FIN
}

// pair is the two sockets that a cutter joins.
type pair struct {
	to      [2]*net.TCPConn // by direction
	carried [2]int
	due     *cut
	severed bool
}

// cutter is a TCP proxy that severs what it carries.
type cutter struct {
	listener net.Listener
	running  sync.WaitGroup

	mu     sync.Mutex // guards what follows, and the pairs' counts and states
	target string
	pairs  map[*pair]struct{}
	plan   func() *cut // for each new pair; nil spares it
	tally  cutTally
}

// cutTally counts what has really happened.
type cutTally struct {
	resets, closes int
	// early cuts came before the pair had carried as much as the first handshake.
	early     int
	handshake [2]int
	// refused counts those who dialled while there was no target.
	refused int
}

func (t cutTally) cuts() int { return t.resets + t.closes }

func newCutter(s *side, target string) *cutter {
	listener, err := net.Listen("tcp", harness.Loopback)
	require.NoError(s, err)
	c := &cutter{listener: listener, target: target, pairs: map[*pair]struct{}{}, plan: func() *cut { return nil }}
	c.running.Go(func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			c.join(front)
		}
	})
	return c
}

func (c *cutter) addr() string { return c.listener.Addr().String() }

// retarget sends later diallers to target, or turns them away if it is empty.
func (c *cutter) retarget(target string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.target = target
}

func (c *cutter) counts() cutTally {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tally
}

// follow asks plan for the cut of each pair, from the present one on. That one
// must have carried a handshake and no more: plan is told its length each way.
func (c *cutter) follow(plan func(handshake [2]int) *cut) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plan = func() *cut { return plan(c.tally.handshake) }
	for p := range c.pairs {
		c.tally.handshake = p.carried
		p.due = c.plan()
	}
}

// spare undoes follow, and returns the number of cuts so far.
func (c *cutter) spare() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.plan = func() *cut { return nil }
	for p := range c.pairs {
		p.due = nil
	}
	return c.tally.cuts()
}

// cutNow severs every pair.
func (c *cutter) cutNow(reset bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for p := range c.pairs {
		c.sever(p, reset)
	}
}

func (c *cutter) close() {
	c.retarget("")
	c.listener.Close()
	c.cutNow(false)
	c.running.Wait()
}

func (c *cutter) join(front net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.target == "" {
		c.tally.refused++
		front.Close()
		return
	}
	back, err := net.Dial("tcp", c.target)
	if err != nil {
		front.Close()
		return
	}
	p := &pair{to: [2]*net.TCPConn{toListener: back.(*net.TCPConn), toDialler: front.(*net.TCPConn)}, due: c.plan()}
	c.pairs[p] = struct{}{}
	c.running.Go(func() {
		var other sync.WaitGroup
		other.Go(func() { c.pump(p, toDialler) })
		c.pump(p, toListener)
		other.Wait()
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.pairs, p)
		front.Close()
		back.Close()
	})
}

func (c *cutter) pump(p *pair, direction int) {
	to, from := p.to[direction], p.to[1-direction]
	defer func() { _ = to.CloseWrite() }() // fails only if it is gone already
	for buf := make([]byte, 64*kib); ; {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		n, due := c.admit(p, direction, n)
		_, err = to.Write(buf[:n])
		if due != nil {
			c.mu.Lock()
			if !p.severed && p.carried[direction] < c.tally.handshake[direction] {
				c.tally.early++
			}
			c.sever(p, due.reset)
			c.mu.Unlock()
		}
		if due != nil || err != nil {
			return
		}
	}
}

// admit says how many of n bytes pass, and which cut follows them.
func (c *cutter) admit(p *pair, direction, n int) (passed int, due *cut) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.due != nil && p.due.direction == direction {
		n = min(n, p.due.after)
		if p.due.after -= n; p.due.after == 0 {
			due = p.due
		}
	}
	p.carried[direction] += n
	return n, due
}

// sever needs c.mu.
func (c *cutter) sever(p *pair, reset bool) {
	if p.severed {
		return
	}
	p.severed = true
	if reset {
		c.tally.resets++
	} else {
		c.tally.closes++
	}
	for _, socket := range p.to {
		// These fail only on a socket that is gone already. Close alone would
		// send RST whenever bytes are unread.
		if reset {
			_ = socket.SetLinger(0)
		} else {
			_ = socket.CloseWrite()
		}
		_ = socket.Close()
	}
}
