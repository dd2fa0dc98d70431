package inspect

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spindle-go/spindle/internal/event"
	"github.com/spindle-go/spindle/internal/tracefile"
)

const (
	// traceDelay is how long an event waits for others before it is written.
	traceDelay = 20 * time.Millisecond
	// A batch has room for that many bytes of events, and that many peers and spaces each.
	// It is written without delay once it is a quarter full.
	batchBytes = 4 << 20
	batchRefs  = 4096
)

// tracer is the sink that records a trace. Events go into one batch while a goroutine
// writes the other, so the engine never waits for the disk.
type tracer struct {
	node    *Node
	started time.Time

	mu      sync.Mutex
	filling *batch

	// begun and urgent tell the goroutine of a batch's first event, and that it fills up.
	begun, urgent chan struct{}
	stop, done    chan struct{}
}

// batch is the events of one block. Once it has dropped one it drops all, so that its gap
// comes after its events.
type batch struct {
	events        tracefile.Encoder
	peers         refs[event.Peer]
	spaces        refs[event.Space]
	kept, dropped tracefile.Gap // kept is the gap that there will be if it cannot be written
	begun, urgent bool
}

// refs numbers the peers or the spaces of a batch from 1.
type refs[T any] struct {
	list    []*T
	numbers map[*T]uint64
	latest  uint64
}

func newRefs[T any]() refs[T] {
	return refs[T]{list: make([]*T, 0, batchRefs), numbers: make(map[*T]uint64, batchRefs)}
}

func (r *refs[T]) number(p *T) uint64 {
	if p == nil {
		return 0
	}
	if r.latest == 0 || r.list[r.latest-1] != p {
		if r.latest = r.numbers[p]; r.latest == 0 {
			r.list = append(r.list, p)
			r.latest = uint64(len(r.list))
			r.numbers[p] = r.latest
		}
	}
	return r.latest
}

func (r *refs[T]) reset() {
	clear(r.list)
	clear(r.numbers)
	r.list, r.latest = r.list[:0], 0
}

func newBatch() *batch {
	return &batch{events: tracefile.NewEncoder(batchBytes), peers: newRefs[event.Peer](), spaces: newRefs[event.Space]()}
}

func (b *batch) reset() {
	b.events.Reset()
	b.peers.reset()
	b.spaces.reset()
	*b = batch{events: b.events, peers: b.peers, spaces: b.spaces}
}

// exceeds reports whether another event might take it past one part of so many.
func (b *batch) exceeds(parts int) bool {
	return b.events.Len()+tracefile.MaxEventBytes > batchBytes/parts || max(len(b.peers.list), len(b.spaces.list)) >= batchRefs/parts
}

// startTrace does nothing unless the settings name a folder.
func (n *Node) startTrace() error {
	if n.Settings.Trace == "" {
		return nil
	}
	t := newTracer(n)
	w, err := createTrace(n, t.started)
	if err != nil {
		return fmt.Errorf("cannot record a trace in %q (SPINDLE_TRACE, Config.Trace): %w", n.Settings.Trace, err)
	}
	n.traceDir = w.dir
	go t.run(w)
	n.attach(t)
	n.closers = append(n.closers, t.close)
	return nil
}

func newTracer(n *Node) *tracer {
	return &tracer{
		node: n, started: time.Now(), filling: newBatch(),
		begun: make(chan struct{}, 1), urgent: make(chan struct{}, 1), stop: make(chan struct{}), done: make(chan struct{}),
	}
}

// traceKinds has the events that a trace is made of.
var traceKinds = [256]tracefile.Kind{
	event.Activate: tracefile.Begin, event.Complete: tracefile.End,
	event.Left: tracefile.Left, event.Arrived: tracefile.Arrived, event.TransferBegin: tracefile.Moving,
	event.MatchPosted: tracefile.Matched, event.MatchUnexpected: tracefile.Matched, event.RemoveUnexpected: tracefile.Matched,
	event.WaitBegin: tracefile.WaitBegin, event.WaitEnd: tracefile.WaitEnd, event.Access: tracefile.Access,
	event.CollectiveBegin: tracefile.CollectiveBegin, event.CollectiveEnd: tracefile.CollectiveEnd, event.Custom: tracefile.Custom,
}

var traceOps = [256]uint8{event.OpSend: 1, event.OpRecv: 2, event.OpProbe: 3, event.OpFlush: 4, event.OpAccess: 5}

// smallTransfer is a size up to which a send's payload goes too fast to be worth an event.
const smallTransfer = 4 << 10

// Record implements event.Sink.
func (t *tracer) Record(ev *event.Event) {
	kind := traceKinds[ev.Kind]
	switch {
	case kind == 0 && ev.Kind != event.Labelled,
		kind == tracefile.Moving && (ev.Op != event.OpSend || ev.Len <= smallTransfer),
		ev.Kind == event.RemoveUnexpected && ev.Request != 0: // MatchUnexpected has said so
		return
	}
	out := tracefile.Event{
		Kind: kind, Op: traceOps[ev.Op], Failed: ev.Failed, Time: max(ev.Time-t.started.UnixNano(), 0),
		Request: ev.Request, Message: ev.Message, Seq: ev.Seq, Tag: ev.Tag, Len: uint64(max(ev.Len, 0)), Aux: ev.Ignore, Text: ev.Text,
	}
	switch kind {
	case tracefile.Access:
		out.Aux = uint64(ev.Fetched)
	case tracefile.CollectiveBegin:
		out.Aux = uint64(ev.Root + 1)
	}
	one := tracefile.Gap{Start: out.Time, End: out.Time, Dropped: 1}

	t.mu.Lock()
	defer t.mu.Unlock()
	b := t.filling
	if b.exceeds(1) {
		b.dropped.Add(one)
		return
	}
	if out.Peer, out.Space = b.peers.number(ev.Peer), b.spaces.number(ev.Space); kind != 0 {
		b.events.Add(&out)
		b.kept.Add(one)
	}
	if !b.begun {
		b.begun = true
		nudge(t.begun)
	}
	if !b.urgent && b.exceeds(4) {
		b.urgent = true
		nudge(t.urgent)
	}
}

func nudge(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// run writes batches until the node closes. It has no timer while there is no event.
func (t *tracer) run(w *traceWriter) {
	defer close(t.done)
	b := newBatch()
	for stopped := false; !stopped; {
		select {
		case <-t.begun:
			select {
			case <-time.After(traceDelay):
			case <-t.urgent:
			case <-t.stop:
				stopped = true
			}
		case <-t.stop:
			stopped = true
		}
		t.mu.Lock()
		b, t.filling = t.filling, b
		t.mu.Unlock()
		if b.begun {
			w.write(b, int64(time.Since(t.started)))
			b.reset()
		}
	}
	w.close(int64(time.Since(t.started)))
}

func (t *tracer) close(ctx context.Context) error {
	t.node.detach(t)
	close(t.stop)
	if err := t.node.awaitEnd(ctx, t.done); err != nil {
		return fmt.Errorf("spindle: close: the trace in %q is still being written: %w", t.node.traceDir, err)
	}
	return nil
}

// Wants is what a file holds.
func (*tracer) Wants() event.Set {
	wants := event.Incoming | event.SetOf(event.Labelled)
	for kind, kept := range traceKinds {
		if kept != 0 {
			wants |= event.SetOf(event.Kind(kind))
		}
	}
	return wants
}
