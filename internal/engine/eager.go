package engine

import (
	"context"

	"github.com/spindle-go/spindle/internal/cpu"
	"github.com/spindle-go/spindle/internal/wire"
	"github.com/spindle-go/spindle/plugins"
)

// This file is the fast path: a small message that meets no queue. It spells out
// lock and unlock, which are too large to be inlined.

// Send sends a message, and returns when data may be reused.
func (l *Lane) Send(ctx context.Context, tag uint64, data []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if l.sendEager(tag, data) {
		return nil
	}
	return l.sendAndWait(ctx, l.newSend(kindSend, tag, data))
}

// sendEager gives a message to the link if nothing stands in its way.
func (l *Lane) sendEager(tag uint64, data []byte) bool {
	c := l.conn
	if len(data) > c.eagerLimit() {
		return false
	}
	cost := len(data) + wire.MessageCharge
	c.tx.Lock()
	if !c.clear || !l.clear || l.credit < cost {
		c.tx.Unlock()
		return false
	}
	raceSend()
	result := c.link.Send(plugins.Header{Op: l.op, Arg: tag}, data)
	if result == plugins.Full {
		c.tx.Unlock()
		return false
	}
	l.credit -= cost
	c.sent.add(len(data))
	if result == plugins.Sent || c.held {
		c.tx.Unlock()
		return true
	}
	c.held = true
	c.tx.Unlock()
	c.request(commandFlush)
	return true
}

// quickPolls is how often Recv looks at one link before it posts its receive
// and polls them all. The first keenPolls follow each other without a pause,
// which would make the quickest answers a tenth later.
const (
	quickPolls = 96
	keenPolls  = 40
)

// Recv receives a message into buf.
func (s *Space) Recv(ctx context.Context, from *Lane, m Match, buf []byte) (Status, error) {
	if err := ctx.Err(); err != nil {
		return Status{}, err
	}
	e := s.e
	if !e.mu.TryLock() {
		e.contend()
	}
	e.calls++
	if e.pollerDrives() {
		e.driver = nil // this caller polls from now on
	}
	l := from
	if l == nil && len(e.hot) == 1 && e.refusal == nil {
		l = s.recent
	}
	if e.polls++; e.polls >= beatPolls {
		e.beat(l)
	}
	if l == nil || !l.conn.hot || l.conn.outgoing || l.conn.closing || s.slow || e.commands.Load() != nil ||
		s.unexpected.Len() != 0 && s.unexpected.Find(pattern(from, m)) != nil {
		return s.recvQueued(ctx, from, m, buf)
	}

	c := l.conn
	for i := range quickPolls {
		f, err := c.link.Recv()
		if f != nil {
			raceReceive()
			tag, n := f.Arg, len(f.Data)
			credit := l.loan.bytes - n - wire.MessageCharge
			if f.Op != l.inOp || !m.matches(tag) || n > len(buf) || credit < l.loan.low || f.Op == noOp ||
				s.posted.Len() != 0 && s.posted.Find(c.source, tag) != nil {
				return s.recvBehind(ctx, from, m, buf, c, f)
			}
			copy(buf, f.Data)
			l.loan.bytes = credit
			c.received.add(n)
			if !e.ticking || e.turns.wanted != 0 {
				e.handOver()
			}
			e.mu.Unlock()
			return Status{Lane: c.main, Tag: tag, N: n, Len: n}, nil
		}
		if err != nil {
			c.linkFailed(err)
			break
		}
		if !e.idle.eager || e.driver != nil || e.turns.runnable != 0 || e.contenders.Load() != 0 {
			break
		}
		e.polls++
		if i >= keenPolls {
			cpu.Pause()
		}
	}
	return s.recvQueued(ctx, from, m, buf)
}
