package ofi

import (
	"errors"
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins/internal/native"
)

// MaxAddress is the size limit of an endpoint's address.
const MaxAddress = 512

// Config says how an offer is opened.
type Config struct {
	// Sends and Receives are the depths of the queues, at most the offer's.
	Sends, Receives int
	// SendFlags is the level at which a send completes.
	SendFlags uint64
	// Wait asks for a descriptor. The endpoint has none if the provider refuses.
	Wait bool
	// Name, if set, replaces an address of FormatText.
	Name string
	// BufferBytes is the length of Endpoint.Buffers.
	BufferBytes int
}

// Endpoint is an endpoint for one peer, with a fabric, domain, address vector and
// completion queue of its own. One goroutine at a time may use it, except for Pulse.
type Endpoint struct {
	// Buffers is memory outside Go's heap, valid until Close.
	Buffers []byte
	// Descriptor can be polled once TryWait has agreed, or is -1.
	Descriptor int

	library                    *Library
	info                       *cInfo
	fabric, domain, av, cq, ep object
	peer                       uintptr
	sendFlags                  uintptr
	mapping                    []byte
	shared                     *shared
	buffers                    Region

	recv, send, inject, poll uintptr // the functions of the hot path
}

// Open opens the offer with that index.
func (l *List) Open(index int, c Config) (*Endpoint, error) {
	e := &Endpoint{Descriptor: -1, library: l.library, sendFlags: uintptr(c.SendFlags | WantCompletion)}
	if e.info = l.library.duplicate(l.infos[index]); e.info == nil {
		return nil, errors.New("fi_dupinfo: out of memory")
	}
	e.info.tx.size, e.info.rx.size, e.info.tx.flags = uint64(c.Sends), uint64(c.Receives), c.SendFlags
	page := unix.Getpagesize()
	head := (sizeOf[shared]() + page - 1) / page * page
	var err error
	if e.mapping, err = unix.Mmap(-1, 0, head+c.BufferBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err != nil {
		return nil, errors.Join(fmt.Errorf("map buffers: %w", err), e.Close())
	}
	e.shared, e.Buffers = at[shared](Address(e.mapping)), e.mapping[head:]
	// Providers install signal handlers as late as with their first endpoint.
	if native.Guard(func() { err = e.open(c) }); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	e.recv, e.send, e.inject = e.ep.function(epRecv), e.ep.function(epSendMsg), e.ep.function(epInject)
	e.poll = e.cq.function(cqRead)
	return e, nil
}

func (e *Endpoint) open(c Config) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	// A call that fails may leave anything in its result.
	var made object
	out := lend(&pins, &made)
	var err error
	check := func(call string, result int) bool {
		err = failure(call, result)
		return err == nil
	}
	create := func(o *object, call string, result int) bool {
		if check(call, result) {
			*o = made
		}
		return err == nil
	}
	info := addressOf(e.info)
	if !create(&e.fabric, "fi_fabric", int(int32(call(e.library.fabric, [9]uintptr{addressOf(e.info.fabric), out})))) ||
		!create(&e.domain, "fi_domain", e.fabric.invoke(fabricDomain, info, out)) ||
		!create(&e.av, "fi_av_open", e.domain.invoke(domainAV, lend(&pins, &cAVAttr{kind: e.info.domain.avType, count: 2}), out)) {
		return err
	}

	queue := &cCQAttr{size: 2 * MaxContexts, format: cqFormatMsg, wait: waitFD}
	if c.Wait && create(&e.cq, "fi_cq_open", e.domain.invoke(domainCQ, lend(&pins, queue), out)) {
		fd := int32(-1)
		if e.cq.invoke(fidControl, controlGetWait, lend(&pins, &fd)) == 0 {
			e.Descriptor = int(fd)
		}
	} else if queue.wait = waitNone; !create(&e.cq, "fi_cq_open", e.domain.invoke(domainCQ, lend(&pins, queue), out)) {
		return err
	}

	if !create(&e.ep, "fi_endpoint", e.domain.invoke(domainEP, info, out)) {
		return err
	}
	if name := append([]byte(c.Name), 0); c.Name != "" && !check("fi_setname", e.ep.invoke(epSetName, lend(&pins, &name[0]), uintptr(len(name)))) {
		return err
	}
	if check("fi_ep_bind", e.ep.invoke(fidBind, uintptr(e.av), 0)) &&
		check("fi_ep_bind", e.ep.invoke(fidBind, uintptr(e.cq), Send|Recv)) {
		check("fi_enable", e.ep.invoke(fidControl, controlEnable))
	}
	return err
}

// Name returns the endpoint's address.
func (e *Endpoint) Name() ([]byte, error) {
	var pins runtime.Pinner
	defer pins.Unpin()
	name, size := make([]byte, MaxAddress), uintptr(MaxAddress)
	if err := failure("fi_getname", e.ep.invoke(epGetName, lend(&pins, &name[0]), lend(&pins, &size))); err != nil {
		return nil, err
	}
	return name[:min(size, MaxAddress)], nil
}

// Connect makes the endpoint with that address the peer.
func (e *Endpoint) Connect(name []byte) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	// The library is told no length, so it finds zeros after a short address.
	padded, peer := make([]byte, MaxAddress+1), ^uintptr(0)
	copy(padded[:MaxAddress], name)
	var count int
	native.Guard(func() { count = e.av.invoke(avInsert, lend(&pins, &padded[0]), 1, lend(&pins, &peer)) })
	if count == 0 {
		return errors.New("fi_av_insert: the provider refuses the peer's address")
	}
	e.peer = peer
	return failure("fi_av_insert", count)
}

// Stop closes the endpoint proper, which discards its operations. Only the Close
// of regions and of e may follow.
func (e *Endpoint) Stop() error { return e.ep.close() }

// Close releases everything.
func (e *Endpoint) Close() error {
	var err error
	native.Guard(func() {
		err = errors.Join(e.Stop(), e.buffers.Close(), e.cq.close(), e.av.close(), e.domain.close(), e.fabric.close())
	})
	if err != nil {
		return err // what is still open may use the mapping
	}
	e.library.free(e.info)
	if e.mapping == nil {
		return nil
	}
	return unix.Munmap(e.mapping)
}

func (o *object) close() error {
	if *o == 0 {
		return nil
	}
	err := failure("fi_close", o.invoke(fidClose))
	if err == nil {
		*o = 0
	}
	return err
}
