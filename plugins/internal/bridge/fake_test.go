package bridge

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spindle-go/spindle/plugins"
)

// library is as awkward as an Endpoint may be. It reorders packets, has room for few,
// moves nothing unless both sides poll, and finishes a write that it has begun.
type library struct {
	descriptor bool
	maxPacket  int

	mu        sync.Mutex // guards all endpoints too
	endpoints map[uint64]*fake
	random    *rand.Rand
	last      uint64
}

func newLibrary(descriptor bool, maxPacket int) *library {
	return &library{descriptor: descriptor, maxPacket: maxPacket, endpoints: map[uint64]*fake{}, random: rand.New(rand.NewPCG(1, 2))}
}

func (*library) Info() plugins.Info {
	return plugins.Info{Name: "awkward", Summary: "a library for tests", EagerLimit: 1 << 10}
}
func (b *library) Open(plugins.Env) (plugins.Transport, error) { return b, nil }
func (*library) Close() error                                  { return nil }

func (b *library) Connect(ctx context.Context, s plugins.Session) (plugins.Link, error) {
	f := &fake{library: b, bell: [2]int{-1, -1}, regions: map[uint64][]byte{}}
	if b.descriptor {
		if err := unix.Pipe(f.bell[:]); err != nil {
			return nil, err
		}
	}
	for id := range Slots {
		f.free, f.buffers[id] = append(f.free, id), make([]byte, b.maxPacket)
	}
	b.mu.Lock()
	b.last++
	f.name, b.endpoints[b.last] = b.last, f
	b.mu.Unlock()
	return Connect(ctx, s, f)
}

type fake struct {
	*library
	name    uint64
	peer    *fake
	bell    [2]int
	rung    bool
	closed  bool
	err     error
	buffers [Slots][]byte
	free    []int
	coming  []Event // in this side's buffers, and lost unless it polls before the peer closes
	done    []int
	work    []transfer // the peer's operations
	regions map[uint64][]byte
}

type transfer struct {
	id  int
	op  plugins.Operation
	key uint64
	mem []byte // nil until it has begun
}

func (f *fake) Traits() Traits {
	return Traits{MaxPacket: f.maxPacket, Descriptor: f.bell[0], Access: plugins.AccessLimits{MaxBytes: 1 << 20, ReadFrom: 1 << 16}, LateWrites: true}
}

func (f *fake) Address() ([]byte, error) { return le.AppendUint64(nil, f.name), nil }

func (f *fake) Connect(address []byte) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.peer = f.endpoints[le.Uint64(address)]; f.peer == nil {
		return errors.New("no such endpoint")
	}
	return nil
}

func (f *fake) ring() {
	if f.descriptor && !f.rung && !f.closed {
		f.rung = true
		_, _ = unix.Write(f.bell[1], []byte{1}) // it cannot be full
	}
}

func (f *fake) Send(head, body []byte) plugins.Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.peer
	switch {
	case p.closed || len(p.coming) == 24:
		return plugins.Full
	case len(p.free) == 0:
		f.err = errors.New("more than Slots packets are on their way")
		return plugins.Full
	}
	id := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	p.coming = append(p.coming, Event{Kind: Packet, ID: id, Data: append(append(p.buffers[id][:0], head...), body...)})
	p.ring()
	return plugins.Held
}

func (f *fake) Sending() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.peer.coming) != 0
}

func (f *fake) Poll() (Event, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n := len(f.coming); n != 0 {
		// A packet is overtaken by a few at most, as the spare slots assume.
		i := 0
		if n > 1 && f.random.IntN(2) == 0 && len(f.coming[0].Data) > packetHead {
			i = 1
		}
		e := f.coming[i]
		f.coming = slices.Delete(f.coming, i, i+1)
		f.peer.ring()
		return e, nil
	}
	if n := len(f.done); n != 0 {
		id := f.done[n-1]
		f.done = f.done[:n-1]
		return Event{Kind: Done, ID: id}, nil
	}
	if len(f.work) != 0 {
		f.serve(&f.work[0])
	}
	return Event{}, f.err
}

// serve takes two calls for each operation.
func (f *fake) serve(t *transfer) {
	if t.mem == nil {
		if t.mem = f.regions[t.key]; t.mem == nil {
			f.work = f.work[1:]
		}
		return
	}
	if mem := t.mem[t.op.Offset:]; t.op.Kind == plugins.Read {
		copy(t.op.Local, mem)
	} else {
		copy(mem, t.op.Local)
	}
	f.peer.done = append(f.peer.done, t.id)
	f.peer.ring()
	f.work = f.work[1:]
}

func (f *fake) Release(id int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.free = append(f.free, id)
}

func (f *fake) Rest() (time.Duration, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.rung {
		f.rung = false
		_, _ = unix.Read(f.bell[0], make([]byte, 1)) // it has one
	}
	return 0, len(f.coming)+len(f.done)+len(f.work) == 0
}

func (f *fake) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	delete(f.endpoints, f.name)
	if f.peer != nil {
		f.peer.coming, f.peer.work = nil, nil
	}
	if !f.descriptor {
		return nil
	}
	return errors.Join(unix.Close(f.bell[0]), unix.Close(f.bell[1]))
}

type fakeRegion struct {
	*fake
	key    uint64
	rights plugins.Rights
}

func (f *fake) Register(mem []byte, r plugins.Rights) (plugins.Region, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last++
	f.regions[f.last] = mem
	return fakeRegion{f, f.last, r &^ plugins.MayAtomic}, nil
}

func (r fakeRegion) Token() []byte          { return le.AppendUint64(nil, r.key) }
func (r fakeRegion) Rights() plugins.Rights { return r.rights }

func (r fakeRegion) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.regions, r.key)
	return nil
}

func (f *fake) Post(id int, op plugins.Operation) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.random.IntN(8) == 0 {
		return plugins.ErrBusy
	}
	f.peer.work = append(f.peer.work, transfer{id: id, op: op, key: le.Uint64(op.Token)})
	f.peer.ring()
	return nil
}
