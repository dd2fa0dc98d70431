package fault

import (
	"bytes"
	"time"

	"github.com/spindle-go/spindle/plugins"
)

// frameCost is what a frame counts beside its payload.
const frameCost = 16

// parcel is a frame that is held back. It owns its payload.
type parcel struct {
	plugins.Frame
	bulk    bool
	number  uint64
	since   time.Time
	cleared bool // it has waited and met its faults, and only needs room
}

func (p *parcel) cost() int64 { return frameCost + int64(len(p.Data)) }

// tripwire is a rule for single frames, as one lane sees it in one period.
type tripwire struct {
	*entry
	period int64
	bytes  int64
	frames uint64
}

// conditions are the sum of the lasting rules whose period is open.
type conditions struct {
	delay, jitter        time.Duration
	jitterDice           dice
	rate                 int64 // 0 for no cap
	stalled, partitioned bool
}

func (c *conditions) add(e *entry) {
	switch e.Kind {
	case Delay:
		c.delay, c.jitter = min(c.delay+e.Delay, maxTime), min(c.jitter+e.Jitter, maxTime)
		c.jitterDice ^= e.dice
	case Bandwidth:
		if c.rate == 0 || e.Rate < c.rate {
			c.rate = e.Rate
		}
	case Stall:
		c.stalled = true
	case Partition:
		c.partitioned = true
	}
}

func (c *conditions) blocked() bool { return c.stalled || c.partitioned }

// lane is one direction of a link. A frame's time to leave is worked out when
// it is first in line, so a change of rules also reaches those that wait.
type lane struct {
	injector  *Injector
	direction Direction
	salt      uint64

	conditions
	wires []*tripwire

	queue  []parcel
	bytes  int64
	frames uint64    // taken so far
	freeAt time.Time // when the last frame had passed the bandwidth cap
}

// adopt takes on the rules whose period is open.
func (n *lane) adopt(open []tripwire, now time.Time) {
	was, oldWires := n.conditions, n.wires
	n.conditions, n.wires = conditions{}, nil
	for _, w := range open {
		switch {
		case w.Direction != Both && w.Direction != n.direction:
		case w.Kind.lasting():
			n.add(w.entry)
		default:
			for _, old := range oldWires {
				if old.entry == w.entry && old.period == w.period {
					w = *old
				}
			}
			n.wires = append(n.wires, &w)
		}
	}
	if n.rate != was.rate || n.blocked() != was.blocked() {
		n.freeAt = now
	}
	if n.stalled && !was.stalled {
		n.injector.count(&n.injector.stats.Stalls, 1)
	}
	if n.partitioned && !was.partitioned {
		n.injector.count(&n.injector.stats.HeldFrames, len(n.queue))
	}
}

// clear reports whether frames may bypass the lane.
func (n *lane) clear() bool {
	return len(n.queue) == 0 && len(n.wires) == 0 && n.conditions == conditions{}
}

func (n *lane) hasRoom() bool { return !n.stalled && n.bytes < MaxHeld }

func (n *lane) push(h plugins.Header, data []byte, bulk bool) {
	p := parcel{Frame: plugins.Frame{Header: h, Data: bytes.Clone(data)}, bulk: bulk, number: n.frames, since: time.Now()}
	n.queue, n.bytes, n.frames = append(n.queue, p), n.bytes+p.cost(), n.frames+1
	in := n.injector
	if n.delay+n.jitter > 0 {
		in.count(&in.stats.Delayed, 1)
	}
	if n.rate > 0 {
		in.count(&in.stats.Throttled, 1)
	}
	if n.partitioned {
		in.count(&in.stats.HeldFrames, 1)
	}
}

func (n *lane) pop() {
	n.bytes -= n.queue[0].cost()
	n.queue[0], n.queue = parcel{}, n.queue[1:]
}

// due is when the first frame may leave, or zero if there is none or no telling.
func (n *lane) due() time.Time {
	if len(n.queue) == 0 || n.blocked() {
		return time.Time{}
	}
	p := &n.queue[0]
	if p.cleared {
		return p.since
	}
	jitter := time.Duration(n.jitterDice.with(n.salt).with(p.number).fraction() * float64(n.jitter))
	due := p.since.Add(n.delay + jitter)
	if n.rate == 0 {
		return due
	}
	if due.Before(n.freeAt) {
		due = n.freeAt
	}
	return due.Add(time.Duration(p.cost() * int64(time.Second) / n.rate))
}

func reached(t time.Time) bool { return !t.IsZero() && time.Until(t) <= 0 }

// next returns the first frame if it may leave, or reports that the link is to
// be cut in its place.
func (n *lane) next() (p *parcel, cut bool) {
	due := n.due()
	if !reached(due) {
		return nil, false
	}
	if p = &n.queue[0]; !p.cleared {
		p.cleared, n.freeAt = true, due
		if n.trip(p) {
			return nil, true
		}
	}
	return p, false
}

func (n *lane) trip(p *parcel) (cut bool) {
	in := n.injector
	var corrupted, garbled bool // a second flip could undo the first
	for _, w := range n.wires {
		before := w.bytes
		if w.bytes += p.cost(); w.bytes <= w.After || w.Kind == Corrupt && len(p.Data) == 0 {
			continue // so heartbeats, which come by the clock, do not shift Corrupt's choices
		}
		w.frames++
		d := w.dice.with(n.salt).with(uint64(w.period)).with(w.frames)
		switch {
		case w.Kind == Cut && before <= w.After && w.strikes(d):
			return true
		case w.Kind == Corrupt && !corrupted && w.strikes(d):
			bit := uint64(d.with(0)) % uint64(8*len(p.Data))
			p.Data[bit/8] ^= 1 << (bit % 8)
			corrupted = true
			in.count(&in.stats.Corrupted, 1)
		case w.Kind == Garble && !garbled && w.strikes(d):
			p.Op, garbled = ^p.Op, true
			in.count(&in.stats.Garbled, 1)
		}
	}
	return false
}
