package simulation

import (
	"context"
	"slices"
	"time"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fault"
	"github.com/spindle-go/spindle/plugins/memory"
)

// faults is what has been injected since the last lull.
type faults struct {
	network   plugins.Plugin
	injectors map[*node]*fault.Injector
	struck    []strike
	// until is the end of the last stall or partition. There is one at most
	// between two lulls, so that short ones do not add up to a long one.
	until    time.Time
	slow     bool
	refusals int
}

// strike is a fault between two nodes.
type strike struct {
	a, b   *node
	breaks bool
}

func (s strike) between(a, b *node) bool { return s.a == a && s.b == b || s.a == b && s.b == a }

func (f *faults) plugin(w *world, n *node) plugins.Plugin {
	if f.network == nil {
		capacity := pick(w, 1, 512, 8<<10, memory.DefaultCapacity)
		w.logf("links hold %d B", capacity)
		f.network, f.injectors = memory.New(memory.Capacity(capacity)), map[*node]*fault.Injector{}
	}
	f.injectors[n] = fault.New(w.rand.Uint64())
	return f.injectors[n].Wrap(f.network)
}

func (f *faults) hinder(a, b *node) bool {
	return slices.ContainsFunc(f.struck, func(s strike) bool { return s.between(a, b) })
}

func (f *faults) breaking(l *link) bool {
	return slices.ContainsFunc(f.struck, func(s strike) bool { return s.breaks && s.between(l.ends[0].node, l.ends[1].node) })
}

func (f *faults) lift(w *world) {
	for _, n := range w.nodes {
		f.injectors[n].Clear()
	}
}

// end lets a stall or partition run its course, lifts the other faults, and
// reports whether there were any.
func (f *faults) end(w *world) bool {
	if len(f.struck) == 0 {
		return false
	}
	w.sleep(time.Until(f.until))
	f.lift(w)
	w.sleep(time.Millisecond)
	return true
}

func (f *faults) forget() { f.struck, f.until, f.slow, f.refusals = nil, time.Time{}, false, 0 }

func (f *faults) tally(n counts) {
	for _, injector := range f.injectors {
		s := injector.Stats()
		n[countDelays] += int(s.Delayed + s.Throttled)
		n[countStalls] += int(s.Stalls)
		n[countPartitions] += int(s.HeldFrames)
		n[countCuts] += int(s.Cuts)
		n[countRefusals] += int(s.Refused)
	}
}

// severity is what a fault may do to a connection.
type severity int

const (
	harmless severity = iota
	healable          // it breaks the link, which Reconnect covers
	fatal
)

func (w *world) stepFault() {
	e := w.anyEnd()
	direction := pick(w, fault.Both, fault.Out, fault.In)
	switch n := w.rand.IntN(100); {
	case n < 20:
		if w.faults.slow {
			return
		}
		w.faults.slow = true
		w.inject(e, harmless, pick(w,
			fault.Rule{Kind: fault.Delay, Direction: direction, Delay: 300 * time.Microsecond, Jitter: 2 * time.Millisecond},
			fault.Rule{Kind: fault.Bandwidth, Direction: direction, Rate: 16 << 20}))
	case n < 50:
		w.interrupt(e, fault.Rule{Kind: pick(w, fault.Stall, fault.Partition), Direction: direction})
	case n < 65:
		w.inject(e, healable, fault.Rule{Kind: fault.Cut, Duration: time.Millisecond})
	case n < 88:
		w.inject(e, healable, fault.Rule{Kind: fault.Cut, Direction: direction, After: 1 + w.rand.Int64N(pick[int64](w, 100, 8<<10)), Times: 1 + w.rand.Int64N(2)})
	case n < 96:
		w.refuse(e)
	default:
		w.refuseDial(e.node, e.peer.node)
	}
}

func (w *world) interrupt(e *end, rule fault.Rule) {
	if !w.faults.until.IsZero() {
		w.lull()
	}
	harm := pick(w, harmless, harmless, harmless, harmless, healable, healable, healable, fatal)
	rule.Duration = map[severity]time.Duration{
		harmless: pick(w, time.Millisecond, 20*time.Millisecond, peerTimeout/4),
		healable: 2 * peerTimeout,
		fatal:    reconnectTime + 3*peerTimeout,
	}[harm]
	w.inject(e, harm, rule)
	w.faults.until = time.Now().Add(rule.Duration)
}

// refuse fails one handshake of those that make, heal or resume a connection.
func (w *world) refuse(e *end) {
	if w.faults.refusals++; w.faults.refusals <= 2 { // more might outlast the retries
		w.inject(e, healable, fault.Rule{Kind: fault.Refuse, Times: 1})
	}
}

// inject puts a rule on e's node against its peer, and tells the model what may
// come of it.
func (w *world) inject(e *end, harm severity, rule fault.Rule) {
	if harm != harmless && rule.Kind != fault.Refuse {
		w.makeDeclared()
	}
	s := strike{a: e.node, b: e.peer.node, breaks: harm != harmless}
	w.faults.struck = append(w.faults.struck, s)
	for _, l := range w.links {
		if s.breaks && !l.unmade && s.between(l.ends[0].node, l.ends[1].node) {
			w.endanger(l, harm)
		}
	}
	w.addRule(s.a, s.b, rule)
}

func (w *world) addRule(at, against *node, rule fault.Rule) (remove func()) {
	rule.Peer = against.name
	w.logf("#%d fault at %s: %+v", w.now(), at.name, rule)
	remove, err := w.faults.injectors[at].Add(rule)
	if err != nil {
		w.failf("set-up: %v", err)
		return func() {}
	}
	return remove
}

func (w *world) endanger(l *link, harm severity) {
	a, b := l.ends[0], l.ends[1]
	l.struck = true
	switch {
	case w.over(l):
	case harm == fatal || !l.heals || a.node.closed != 0 || b.node.closed != 0:
		l.doom(w.now())
	case a.closed != 0 || b.closed != 0:
		l.shaky.mark(w.now())
	}
}

// refuseDial expects a failed handshake to be an error that leaves nothing behind.
func (w *world) refuseDial(a, b *node) {
	if w.lull(); a.closed != 0 || b.closed != 0 || w.failed() {
		return
	}
	at, against := a, b
	if w.chance(50) {
		at, against = b, a
	}
	defer w.addRule(at, against, fault.Rule{Kind: pick(w, fault.Refuse, fault.Decline)})()
	ctx, cancel := context.WithTimeout(w.life, 2*handshakeTimeout)
	defer cancel()
	if _, err := a.Dial(ctx, b.listener.Addr()); err == nil || ctx.Err() != nil {
		w.failf("errors: a dial from %s to %s whose handshake fails returned %v", a.name, b.name, err)
	}
	w.settle()
}
