package simulation

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/spindle-go/spindle"
)

// steps is all that the driver can do. A seed leaves out some of the optional
// ones, and trebles others.
var steps = []struct {
	do       func(*world)
	weight   int
	optional bool
}{
	{(*world).stepSend, 300, false},
	{(*world).stepReceive, 260, false},
	{func(w *world) { w.sleep(pick(w, 50*time.Microsecond, time.Millisecond, 5*time.Millisecond)) }, 80, false},
	{(*world).lull, 10, false},
	{(*world).stepDial, 10, false},
	{(*world).stepCancel, 40, true},
	{(*world).stepWithdraw, 20, true},
	{(*world).stepProbe, 30, true},
	{(*world).stepFlush, 30, true},
	{(*world).stepHandler, 15, true},
	{(*world).stepFlood, 3, true},
	{(*world).stepFault, 30, true},
	{(*world).stepSuspend, 10, true},
	{(*world).stepResume, 15, true},
	{(*world).stepIdle, 3, true},
	{(*world).stepClose, 6, true},
	{(*world).stepAbort, 2, true},
	{(*world).stepCloseNode, 1, true},
}

// run plays one seed. It is called in a bubble.
func (w *world) run(seed uint64, system *actor.ActorSystem) {
	w.rand = rand.New(rand.NewPCG(seed, 0))
	w.start, w.sent = time.Now(), map[spindle.Tag]*call{}
	var cancel context.CancelFunc
	w.life, cancel = context.WithCancel(context.Background())
	defer cancel()

	w.open(system)
	for _, stage := range []func(){w.play, w.lull, w.drain, w.closeAll} {
		if !w.failed() {
			stage()
		}
	}
	// What went wrong first often shows only in the history of a seed that hangs.
	w.check()
	w.faults.tally(w.counts)
	cancel()
	w.faults.lift(w)
	for _, n := range w.nodes {
		_ = n.Shutdown(w.life) // it is closed already, unless the seed has failed
	}
	w.sleep(time.Second) // the actor system's goroutine for dead letters takes that long to end
}

func (w *world) play() {
	var deck []func(*world)
	for _, s := range steps {
		weight := s.weight
		if s.optional {
			weight *= pick(w, 0, 1, 1, 3)
		}
		for range weight {
			deck = append(deck, s.do)
		}
	}
	for n := 40 + w.rand.IntN(120); n > 0 && !w.failed(); n-- {
		pick(w, deck...)(w)
		if !w.chance(w.mood.haste) {
			w.settle()
			w.checkBudgets()
		}
	}
}

// drain receives everything that is left, on ended connections too.
func (w *world) drain() {
	for more := true; more && !w.failed(); {
		more = false
		for _, n := range w.nodes {
			for _, e := range n.ends {
				for _, space := range w.spaces {
					more = w.drainLane(e, space) || more
				}
			}
		}
		w.lull()
		more = more || slices.ContainsFunc(w.links, func(l *link) bool {
			return l.ends[0].conn.Stats().UnmatchedMessages+l.ends[1].conn.Stats().UnmatchedMessages != 0
		}) && w.drainAgain()
	}
	for _, c := range w.pending {
		if c.kind == kindSend || c.kind == kindFlush {
			w.failf("hang: the peer has nothing left to receive, but this waits: %v", c)
		}
	}
	w.drained = w.now()
}

// drainAgain bounds the rounds of drain that find nothing to receive.
func (w *world) drainAgain() bool {
	const maxRounds = 16
	if w.emptyRounds++; w.emptyRounds > maxRounds {
		w.failf("hang: Stats counts unmatched messages that no probe finds")
	}
	return true
}

func (w *world) drainLane(e *end, space string) (found bool) {
	for conn := e.in(space); !w.failed(); found = true {
		st, err := conn.TryProbe(spindle.AnyTag)
		if err != nil {
			break
		}
		if len(w.calls) > 4*len(w.sent)+1000 {
			w.failf("once: %v keeps finding more messages than were sent", e)
		}
		w.postRecv(&call{kind: kindRecv, end: e, space: space, match: spindle.AnyTag, size: st.Len}, conn)
	}
	return found
}

// closeAll ends a quiet world, so every close must succeed and every call return.
func (w *world) closeAll() {
	for _, l := range w.links {
		for _, e := range l.ends {
			if w.chance(40) {
				w.close(&call{end: e})
			}
		}
	}
	for _, n := range w.nodes {
		if w.chance(50) {
			w.settle()
		}
		w.closeNode(&call{node: n})
	}
	if !w.within(peerTimeout/8, func() bool { w.collect(); return len(w.pending) == 0 }) {
		w.failf("hang: every node is closed, but this waits: %v", w.pending[0])
	}
	w.checkEvents()
}
