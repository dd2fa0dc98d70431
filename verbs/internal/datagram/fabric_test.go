package datagram_test

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/verbs/internal/datagram"
	"github.com/spindle-go/spindle/verbs/internal/datagram/datagramtest"
)

// fabric is a plugin whose ports are queues in memory. Its settings apply to the
// ports that are opened later.
type fabric struct {
	limits  datagram.Limits
	burst   int // datagrams that a port takes between two calls of Push; 0: any number
	weather *datagramtest.Weather
	slow    time.Duration // how long Wait takes to return
	deaf    atomic.Bool   // no port notifies
	// filter, if set, sees each datagram, and drops it by returning false.
	filter atomic.Pointer[func(from *port, b []byte) bool]

	mu    sync.Mutex
	ports []*port
}

func newFabric() *fabric { return &fabric{limits: datagram.Limits{MTU: 4096, Depth: 256}} }

func (*fabric) Info() plugins.Info {
	return plugins.Info{Name: "datagram", Summary: "datagrams in memory"}
}

func (f *fabric) Open(plugins.Env) (plugins.Transport, error) {
	limits := f.limits
	return datagram.NewTransport(func() (datagram.Port, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		p := &port{
			fabric: f, index: len(f.ports), limits: limits, slots: make([][]byte, limits.Depth),
			bell: make(chan struct{}, 1), interrupted: make(chan struct{}),
		}
		memory := make([]byte, limits.Depth*limits.MTU)
		for i := range p.slots {
			p.slots[i] = memory[i*limits.MTU:][:0]
		}
		f.ports = append(f.ports, p)
		if f.weather != nil {
			return f.weather.Wrap(p), nil
		}
		return p, nil
	}), nil
}

func (f *fabric) setFilter(filter func(from *port, b []byte) bool) { f.filter.Store(&filter) }
func (f *fabric) cut()                                             { f.setFilter(func(*port, []byte) bool { return false }) }
func (f *fabric) mend()                                            { f.filter.Store(nil) }

func (f *fabric) port(index int) *port {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ports[index]
}

type port struct {
	fabric            *fabric
	index             int
	limits            datagram.Limits
	bell, interrupted chan struct{}
	queued            int

	sent, overruns, calls, routes atomic.Int64
	broken, closed                atomic.Bool

	mu          sync.Mutex
	slots       [][]byte
	first       int
	waiting     atomic.Int64
	wantsNotice bool
}

var errPortBroken = errors.New("broken by the test")

func (p *port) Limits() datagram.Limits { return p.limits }
func (p *port) Address() []byte         { return []byte{byte(p.index), byte(p.index >> 8)} }
func (p *port) Pending() bool           { return p.waiting.Load() != 0 }
func (p *port) Interrupt()              { close(p.interrupted) }

func (p *port) Route(address []byte) (datagram.Route, error) {
	f := p.fabric
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(address) != 2 || int(address[0])|int(address[1])<<8 >= len(f.ports) {
		return nil, errors.New("no such port")
	}
	p.routes.Add(1)
	return &route{p, f.ports[int(address[0])|int(address[1])<<8]}, nil
}

func (p *port) Push() error {
	if p.queued = 0; p.broken.Load() {
		return errPortBroken
	}
	return nil
}

func (p *port) arrive(b []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := int(p.waiting.Load())
	if n == len(p.slots) || len(b) > p.limits.MTU {
		p.overruns.Add(1)
		return
	}
	slot := &p.slots[(p.first+n)%len(p.slots)]
	*slot = append((*slot)[:0], b...)
	p.waiting.Add(1)
	if p.wantsNotice && !p.fabric.deaf.Load() {
		p.wantsNotice = false
		p.bell <- struct{}{}
	}
}

func (p *port) Receive(deliver func([]byte)) (bool, error) {
	const batch = 16
	p.calls.Add(1)
	n := min(int(p.waiting.Load()), batch)
	for i := range n {
		deliver(p.slots[(p.first+i)%len(p.slots)])
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.first += n
	p.waiting.Add(int64(-n))
	return n == batch, nil
}

func (p *port) Notify() error {
	p.calls.Add(1)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.wantsNotice = true
	return nil
}

func (p *port) Wait() error {
	select {
	case <-p.bell:
		time.Sleep(p.fabric.slow)
		return nil
	case <-p.interrupted:
		return errors.New("interrupted")
	}
}

func (p *port) Close() error {
	p.closed.Store(true)
	if p.routes.Load() != 0 {
		return errors.New("a route was left open")
	}
	return nil
}

type route struct{ from, to *port }

func (r *route) Close() { r.from.routes.Add(-1) }

func (r *route) Queue(b []byte) bool {
	f := r.from.fabric
	if f.burst != 0 && r.from.queued == f.burst {
		return false
	}
	r.from.queued++
	r.from.sent.Add(1)
	if filter := f.filter.Load(); filter == nil || (*filter)(r.from, b) {
		r.to.arrive(b)
	}
	return true
}
