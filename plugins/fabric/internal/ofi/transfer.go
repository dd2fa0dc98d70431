package ofi

import (
	"fmt"
	"sync/atomic"
)

// MaxContexts is the most transfers that are under way. Each has a number below
// that, which it keeps until its completion.
const MaxContexts = 128

// shared is what the library reads and writes during and between calls.
type shared struct {
	pulse    uint64
	cq, made object // an argument and a result
	entries  [16]Completion
	failure  cFailure
	contexts [MaxContexts]context
}

// context begins with the provider's scratch space, and holds the transfer's
// description too: that serves FI_CONTEXT, FI_CONTEXT2 and FI_ASYNC_IOV alike.
type context struct {
	_      [contextBytes]byte
	span   cSpan
	desc   uintptr
	msg    cMsg
	remote cRemote
	rma    cMsgRMA
}

// Completion is the end of a transfer.
type Completion cEntry

// Size is the length of a packet that was received.
func (c *Completion) Size() uint64 { return c.size }

// Number returns that of the transfer, or -1 if it is none of ours.
func (e *Endpoint) Number(c *Completion) int {
	if n := (c.context - addressOf(&e.shared.contexts)) / uintptr(sizeOf[context]()); n < MaxContexts {
		return int(n)
	}
	return -1
}

// Pulse changes with every call that moves data, and is odd during one.
func (e *Endpoint) Pulse() uint64 { return atomic.LoadUint64(&e.shared.pulse) }

func (e *Endpoint) call(f uintptr, o object, a, b, c, d, g uintptr) int {
	return callData(addressOf(&e.shared.pulse), f, uintptr(o), a, b, c, d, g)
}

// Recv offers b, a part of Buffers, for a packet.
func (e *Endpoint) Recv(number int, b []byte) error {
	const anyone = ^uintptr(0)
	return failure("fi_recv", e.call(e.recv, e.ep, Address(b), uintptr(len(b)), e.buffers.desc, anyone, addressOf(&e.shared.contexts[number])))
}

// Inject sends b, a part of Buffers, which is free again at once. No completion follows.
func (e *Endpoint) Inject(b []byte) error {
	return failure("fi_inject", e.call(e.inject, e.ep, Address(b), uintptr(len(b)), e.peer, 0, 0))
}

// Send sends b, a part of Buffers.
func (e *Endpoint) Send(number int, b []byte) error {
	c := &e.shared.contexts[number]
	c.span, c.desc = cSpan{Address(b), uintptr(len(b))}, e.buffers.desc
	c.msg = cMsg{span: addressOf(&c.span), desc: addressOf(&c.desc), count: 1, peer: e.peer, context: addressOf(c)}
	return failure("fi_sendmsg", e.call(e.send, e.ep, addressOf(&c.msg), e.sendFlags, 0, 0, 0))
}

// Access writes local, which is pinned, to the peer's memory or reads it from there.
// region is that of local, or zero. A write completes when the peer can see it.
func (e *Endpoint) Access(number int, write bool, local []byte, region Region, address, key uint64) error {
	c := &e.shared.contexts[number]
	c.span, c.desc = cSpan{Address(local), uintptr(len(local))}, region.desc
	c.remote = cRemote{address, uint64(len(local)), key}
	c.rma = cMsgRMA{
		span: addressOf(&c.span), desc: addressOf(&c.desc), count: 1, peer: e.peer,
		remote: addressOf(&c.remote), remotes: 1, context: addressOf(c),
	}
	if write {
		return failure("fi_writemsg", e.call(e.ep.function(epWriteMessage), e.ep, addressOf(&c.rma), WantCompletion|DeliveryComplete, 0, 0, 0))
	}
	return failure("fi_readmsg", e.call(e.ep.function(epReadMessage), e.ep, addressOf(&c.rma), WantCompletion, 0, 0, 0))
}

// Poll makes progress once. The completions are valid until the next Poll.
func (e *Endpoint) Poll() ([]Completion, error) {
	s := e.shared
	n := e.call(e.poll, e.cq, addressOf(&s.entries), uintptr(len(s.entries)), 0, 0, 0)
	switch {
	case n >= 0:
		return s.entries[:n], nil
	case Error(-n) == ErrAgain:
		return nil, nil
	case Error(-n) != errAvailable:
		return nil, failure("fi_cq_read", n)
	}
	s.failure = cFailure{}
	if n := e.cq.invoke(cqReadError, addressOf(&s.failure)); n <= 0 {
		return nil, fmt.Errorf("a transfer has failed, and fi_cq_readerr returns %d", n)
	}
	return nil, fmt.Errorf("a transfer has failed: %w", Error(max(s.failure.code, -s.failure.code)))
}

// TryWait returns nil if Descriptor will tell of the next event, and ErrAgain if
// Poll has work now.
func (e *Endpoint) TryWait() error {
	e.shared.cq = e.cq
	return failure("fi_trywait", e.fabric.invoke(fabricTryWait, addressOf(&e.shared.cq), 1))
}
