package card

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync"

	"github.com/spindle-go/spindle/plugins"
)

var errHalted = errors.New("card: the link is halted")

// link adds an Accessor to a link that carries the frames.
type link struct {
	plugins.Link
	p        *Plugin
	id, peer uint64
	random   *rand.Rand // the goroutine's own
	running  sync.WaitGroup
	failure  error // what Recv has returned; the receiving half's own

	// The rest is guarded by p.mu.
	waker              plugins.Waker
	queue              []work
	completed, counted uint64
	armed, halted      bool
	broken             error
}

// work is an operation under way. Its Token has become region.
type work struct {
	plugins.Operation
	region uint64
}

func (l *link) Start(w plugins.Waker) {
	l.Link.Start(w)
	l.p.change(func() { l.waker = w })
	l.running.Go(l.serve)
}

// wake needs p.mu.
func (l *link) wake() {
	if l.armed {
		l.armed = false
		l.waker.Wake()
	}
}

func (l *link) Recv() (f *plugins.Frame, err error) {
	if l.failure != nil {
		return nil, l.failure
	}
	l.p.mu.Lock()
	broken := l.broken
	l.p.mu.Unlock()
	if f, err = l.Link.Recv(); f == nil {
		l.failure = cmp.Or(broken, err)
	}
	return f, l.failure
}

func (l *link) Arm(room bool) bool {
	l.p.mu.Lock()
	defer l.p.mu.Unlock()
	l.armed = l.broken == nil && l.counted == l.completed && l.Link.Arm(room)
	return l.armed
}

func (l *link) Disarm() {
	l.p.mu.Lock()
	defer l.p.mu.Unlock()
	l.armed = false
	l.Link.Disarm()
}

func (l *link) Limits() plugins.AccessLimits {
	return plugins.AccessLimits{MaxBytes: l.p.options.MaxBytes, ReadFrom: l.p.options.ReadFrom}
}

func (l *link) Post(op plugins.Operation) error {
	p := l.p
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(op.Local) == 0 || len(op.Local) > p.options.MaxBytes || isAtomic(op.Kind) && len(op.Local) != 8:
		panic(fmt.Sprintf("card: an operation of kind %d has %d local bytes", op.Kind, len(op.Local)))
	case l.halted:
		panic("card: Post after Halt")
	case len(op.Token) != 8:
		return fmt.Errorf("card: a token of %d bytes", len(op.Token))
	case len(l.queue) == p.options.Depth:
		return plugins.ErrBusy
	case p.fails(&p.post):
		return ErrInjected
	}
	w := work{op, binary.LittleEndian.Uint64(op.Token)}
	w.Token = nil
	l.queue = append(l.queue, w)
	p.counts.Posted[op.Kind]++
	p.changed.Broadcast()
	return nil
}

func (l *link) Completed() uint64 {
	l.p.mu.Lock()
	defer l.p.mu.Unlock()
	l.counted = l.completed
	return l.completed
}

func (l *link) Halt() {
	l.p.change(func() {
		l.halted, l.armed, l.queue = true, false, nil
		maps.DeleteFunc(l.p.regions, func(_ uint64, r *region) bool { return r.owner == l })
		delete(l.p.links, l.id)
	})
}

func (l *link) Close() error {
	l.Halt()
	l.running.Wait()
	return l.Link.Close()
}
