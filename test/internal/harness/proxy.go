package harness

import (
	"net"
	"sync"
	"sync/atomic"
)

const proxyChunk = 64 << 10

// Filter is given each run of bytes on its way to the proxy's target, and returns
// what to pass on. It may change the bytes, and may block to hold the stream.
type Filter func([]byte) []byte

// Proxy copies bytes between those who dial it and one TCP address, as a load
// balancer does, and passes on a half-close.
type Proxy struct {
	listener net.Listener
	target   string
	filter   atomic.Pointer[Filter]
	carried  atomic.Int64
	running  sync.WaitGroup

	mu      sync.Mutex
	sockets []net.Conn
	closed  bool
}

// NewProxy listens on loopback and forwards to target.
func NewProxy(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", Loopback)
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target}
	p.running.Go(p.serve)
	return p, nil
}

// Addr is what to dial in place of the target.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Carried counts the bytes passed on, in both directions.
func (p *Proxy) Carried() int { return int(p.carried.Load()) }

// SetFilter applies f to the bytes that are read from now on.
func (p *Proxy) SetFilter(f Filter) { p.filter.Store(&f) }

// Close cuts every connection and waits for the proxy's goroutines.
func (p *Proxy) Close() {
	p.listener.Close()
	p.mu.Lock()
	p.closed = true
	for _, socket := range p.sockets {
		socket.Close()
	}
	p.mu.Unlock()
	p.running.Wait()
}

func (p *Proxy) serve() {
	for {
		front, err := p.listener.Accept()
		if err != nil {
			return
		}
		back, err := net.Dial("tcp", p.target)
		if err != nil {
			front.Close()
			continue
		}
		p.mu.Lock()
		p.sockets = append(p.sockets, front, back)
		if p.closed {
			front.Close()
			back.Close()
		}
		p.mu.Unlock()
		p.running.Go(func() {
			var both sync.WaitGroup
			both.Go(func() { p.pump(back, front, true) })
			p.pump(front, back, false)
			both.Wait()
			front.Close()
			back.Close()
		})
	}
}

func (p *Proxy) pump(to, from net.Conn, filtered bool) {
	defer func() { _ = to.(*net.TCPConn).CloseWrite() }() // fails only if it is gone already
	buf := make([]byte, proxyChunk)
	for {
		n, err := from.Read(buf)
		if err != nil {
			return
		}
		data := buf[:n]
		if filter := p.filter.Load(); filtered && filter != nil {
			data = (*filter)(data)
		}
		p.carried.Add(int64(len(data)))
		if _, err := to.Write(data); err != nil {
			return
		}
	}
}
