package fabric

import (
	"errors"
	"time"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/fabric/internal/ofi"
	"github.com/spindle-go/spindle/plugins/fabric/internal/plan"
	"github.com/spindle-go/spindle/plugins/internal/bridge"
)

// The numbers of transfers. Each receive and each send has a buffer of the same number.
const (
	firstSend      = bridge.Slots
	firstOperation = ofi.MaxContexts - bridge.MaxOperations
)

const (
	// readFrom is the length from which one read beats packets and their two copies.
	readFrom = 64 << 10
	// A provider with timers is polled after shortestRest, and ever more rarely
	// while nothing happens.
	shortestRest, longestRest = time.Millisecond, 512 * time.Millisecond
)

// endpoint is a bridge.Endpoint and a bridge.Memory.
type endpoint struct {
	lib     *ofi.Endpoint
	plan    plan.Plan
	address plan.Address
	stride  int      // from one buffer to the next
	segment *segment // only with the provider shm

	free     []int            // buffers for sends; the last is the warmest
	released []int            // buffers for receives that the provider does not have
	posted   int              // and how many it has
	waiting  []ofi.Completion // of the last poll
	rest     time.Duration
	err      error

	operations operations
}

func newEndpoint(list *ofi.List, index int) (*endpoint, error) {
	o := list.Offers[index]
	p, err := plan.New(o)
	if err != nil {
		return nil, err
	}
	e := &endpoint{
		plan: p, stride: (p.Prefix + p.Packet + 63) &^ 63,
		address: plan.Address{Provider: o.Provider, Format: o.Format, Protocol: o.Protocol, Version: o.Version},
	}
	config := ofi.Config{
		Sends: p.Sends + p.Operations, Receives: p.Receives, SendFlags: p.SendFlags, Wait: p.Wait,
		BufferBytes: (firstSend + p.Sends) * e.stride,
	}
	if o.Provider == "shm" {
		e.segment = newSegment()
		config.Name = segmentScheme + e.segment.name
	}
	if e.lib, err = list.Open(index, config); err != nil {
		return nil, err
	}
	if e.segment != nil {
		e.segment.enrol(e.lib)
	}
	for n := range p.Sends {
		e.free = append(e.free, firstSend+n)
	}
	for n := range bridge.Slots {
		e.released = append(e.released, n)
	}
	if p.Local {
		var region ofi.Region
		region, err = e.register(e.lib.Buffers, ofi.Send|ofi.Recv)
		e.lib.Adopt(region)
	}
	if err == nil {
		e.address.Name, err = e.lib.Name()
	}
	if err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

func (e *endpoint) Traits() bridge.Traits {
	t := bridge.Traits{MaxPacket: e.plan.Packet, Descriptor: e.lib.Descriptor, LateWrites: e.plan.LateWrites}
	if e.plan.Operations != 0 {
		t.Access = plugins.AccessLimits{MaxBytes: e.plan.MaxAccess, ReadFrom: readFrom}
	}
	return t
}

func (e *endpoint) Address() ([]byte, error) { return e.address.Encode(), nil }

func (e *endpoint) Connect(address []byte) error {
	name, err := e.address.Peer(address)
	if err != nil {
		return err
	}
	if e.segment != nil {
		err = e.segment.connect(name)
	} else {
		err = e.lib.Connect(name)
	}
	if err == nil {
		e.replenish()
	}
	return errors.Join(err, e.err)
}

func (e *endpoint) buffer(n int) []byte {
	return e.lib.Buffers[n*e.stride:][:e.plan.Prefix+e.plan.Packet]
}

func (e *endpoint) Send(head, body []byte) plugins.Result {
	last := len(e.free) - 1
	if last < 0 || e.err != nil {
		return plugins.Full
	}
	n := e.free[last]
	b, size := e.buffer(n), e.plan.Prefix
	size += copy(b[size:], head)
	size += copy(b[size:], body)
	if e.plan.Inject {
		if e.took(e.lib.Inject(b[:size])) {
			return plugins.Sent
		}
	} else if e.took(e.lib.Send(n, b[:size])) {
		e.free, e.rest = e.free[:last], 0
		return plugins.Held
	}
	return plugins.Full
}

// took reports whether a call has succeeded, and keeps an error that is final.
func (e *endpoint) took(err error) bool {
	if err != nil && e.err == nil && !errors.Is(err, ofi.ErrAgain) {
		e.err = err
	}
	return err == nil
}

func (e *endpoint) Sending() bool { return len(e.free) != e.plan.Sends }

// Release leaves the call to the next Poll, so that it does not delay an answer.
func (e *endpoint) Release(id int) { e.released = append(e.released, id) }

func (e *endpoint) replenish() {
	for last := len(e.released) - 1; last >= 0 && e.posted < e.plan.Receives; last-- {
		n := e.released[last]
		if !e.took(e.lib.Recv(n, e.buffer(n))) {
			return
		}
		e.released = e.released[:last]
		e.posted++
	}
}

func (e *endpoint) Poll() (bridge.Event, error) {
	for polled := false; ; {
		for len(e.waiting) != 0 {
			c := &e.waiting[0]
			e.waiting = e.waiting[1:]
			if event := e.complete(c); event.Kind != bridge.None {
				return event, nil
			}
		}
		if e.segment != nil && e.err == nil && e.segment.forced.Load() {
			e.err = errForced
		}
		if polled || e.err != nil {
			return bridge.Event{}, e.err
		}
		e.replenish()
		var err error
		e.waiting, err = e.lib.Poll()
		e.took(err)
		polled = true
	}
}

func (e *endpoint) complete(c *ofi.Completion) bridge.Event {
	e.rest = 0
	switch n := e.lib.Number(c); {
	case n < 0:
	case n >= firstOperation:
		e.finish(n - firstOperation)
		return bridge.Event{Kind: bridge.Done, ID: n - firstOperation}
	case n >= firstSend:
		e.free = append(e.free, n)
	case c.Size() <= uint64(e.plan.Prefix):
		// The provider's own packets may use our buffers.
		e.posted--
		e.Release(n)
	default:
		e.posted--
		if e.segment != nil {
			e.segment.unlink()
		}
		b := e.buffer(n)
		return bridge.Event{Kind: bridge.Packet, ID: n, Data: b[e.plan.Prefix:min(c.Size(), uint64(len(b)))]}
	}
	return bridge.Event{}
}

func (e *endpoint) Rest() (time.Duration, bool) {
	if e.replenish(); len(e.waiting) != 0 || e.err != nil {
		return 0, false
	}
	if e.lib.Descriptor >= 0 && !e.took(e.lib.TryWait()) {
		return 0, false
	}
	if !e.plan.Timers {
		return 0, true
	}
	if e.rest = min(max(2*e.rest, shortestRest), longestRest); e.rest == longestRest {
		return untilBeat(longestRest), true
	}
	return e.rest, true
}

func (e *endpoint) Close() error {
	if e.segment != nil {
		return e.segment.close(e.destroy)
	}
	return e.destroy()
}

func (e *endpoint) destroy() error {
	for range e.plan.LastPolls {
		_, _ = e.lib.Poll() // nobody is left to hear of a packet or a failure
	}
	return errors.Join(e.lib.Stop(), e.operations.close(), e.lib.Close())
}
