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
	"sync"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/pairing"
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
	table    pairing.Table

	mu     sync.Mutex
	serial uint64               // numbers dialled sockets
	places map[string]*listener // one per open listener
}

// New returns a network of its own, with no listener yet.
func New(options ...Option) *Plugin {
	p := &Plugin{capacity: DefaultCapacity, places: map[string]*listener{}}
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

type transport struct{ p *Plugin }

func (t transport) Connect(_ context.Context, s plugins.Session) (plugins.Link, error) {
	return t.p.table.Connect(s, errOtherInstance, func() (a, b plugins.Link) { return newLinks(t.p.capacity) })
}

func (transport) Close() error { return nil }
