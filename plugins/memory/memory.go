// Package memory is a plugin, and a network, for nodes in one process that must
// do without the kernel. It makes no system call, never spins and blocks only
// in ways that testing/synctest knows as durable, so whole nodes can run on a
// fake clock:
//
//	network := memory.New()
//	node, err := spindle.Open(spindle.Config{
//		Instances: []plugins.Plugin{network},
//		Plugins:   []string{"memory"},
//		Poll:      spindle.PollSleep,
//	})
//	listener, err := node.Listen("memory://db")
//
// Only nodes that share one instance reach each other. Importing the package
// registers nothing. Buffers start empty, and grow up to their limits on use.
package memory

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"

	"github.com/spindle-go/spindle/plugins"
)

const name = "memory"

// DefaultCapacity is a link's capacity unless [Capacity] sets another.
const DefaultCapacity = 256 << 10

// Option changes a Plugin as [New] makes it.
type Option func(*Plugin)

// Capacity sets how many bytes a link queues in each direction before it is
// full. A frame counts as its payload and 16 bytes, and an empty queue takes a
// frame of any size, so a capacity of 1 allows one frame at a time.
func Capacity(bytes int) Option { return func(p *Plugin) { p.capacity = bytes } }

// Plugin is a plugins.Plugin named "memory", and the plugins.Network behind
// addresses such as "memory://db". It is safe from many goroutines.
type Plugin struct {
	capacity int
	id       uint64 // keeps the tokens of two instances apart

	mu     sync.Mutex
	serial uint64               // numbers tokens and dialled sockets
	offers map[string]*offer    // one per handshake in progress
	places map[string]*listener // one per open listener
}

// New returns a network of its own, with no listener yet.
func New(options ...Option) *Plugin {
	p := &Plugin{
		capacity: DefaultCapacity,
		id:       rand.Uint64(),
		offers:   map[string]*offer{},
		places:   map[string]*listener{},
	}
	for _, option := range options {
		option(p)
	}
	return p
}

// Info describes the plugin. It comes before the built-in ones.
func (*Plugin) Info() plugins.Info {
	return plugins.Info{Name: name, Summary: "queues between the nodes of one process, for tests", Priority: 110, EagerLimit: 16 << 10}
}

// Open fails only if an option was invalid.
func (p *Plugin) Open(plugins.Env) (plugins.Transport, error) {
	if p.capacity < 1 {
		return nil, fmt.Errorf("memory.Capacity(%d): want at least 1", p.capacity)
	}
	return transport{p}, nil
}

var errOtherInstance = errors.New("the peer does not share this instance of the plugin")

// transport knows that both nodes share the instance when the dialling side
// finds the listening side's token in it.
type transport struct{ p *Plugin }

// offer is where the dialling side leaves the listening side's end.
type offer struct{ end *link }

func (t transport) Connect(_ context.Context, s plugins.Session) (plugins.Link, error) {
	if s.Dialer() {
		return t.p.join(s)
	}
	return t.p.invite(s)
}

func (transport) Close() error { return nil }

func (p *Plugin) invite(s plugins.Session) (plugins.Link, error) {
	p.mu.Lock()
	p.serial++
	token, o := fmt.Sprintf("%016x-%d", p.id, p.serial), &offer{}
	p.offers[token] = o
	p.mu.Unlock()

	err := s.Send([]byte(token))
	if err == nil {
		_, err = recvNote(s)
	}

	p.mu.Lock()
	delete(p.offers, token)
	p.mu.Unlock()
	switch {
	case err == nil && o.end != nil:
		return o.end, nil
	case err == nil:
		return nil, errOtherInstance
	case o.end != nil:
		return nil, errors.Join(err, o.end.Close())
	}
	return nil, err
}

func (p *Plugin) join(s plugins.Session) (plugins.Link, error) {
	token, err := recvNote(s)
	if err != nil {
		return nil, err
	}
	var end *link
	p.mu.Lock()
	if o := p.offers[string(token)]; o != nil && o.end == nil {
		end, o.end = newLinks(p.capacity)
	}
	p.mu.Unlock()
	if end == nil {
		return nil, errOtherInstance
	}
	if err := s.Send(nil); err != nil {
		return nil, errors.Join(err, end.Close())
	}
	return end, nil
}

func recvNote(s plugins.Session) ([]byte, error) {
	note, files, err := s.Recv()
	for _, f := range files {
		f.Close()
	}
	return note, err
}
