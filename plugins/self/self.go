// Package self is the plugin for a node that dials itself. Its link is a pair
// of rings on the heap, and makes no system call. It declines any other node, also
// one of the same process.
package self

import (
	"context"
	"errors"

	"github.com/spindle-go/spindle/plugins"
	"github.com/spindle-go/spindle/plugins/internal/pairing"
)

func init() { plugins.Register(Plugin()) }

// Plugin returns the plugin, which is registered as "self".
func Plugin() plugins.Plugin { return plugin{} }

type plugin struct{}

func (plugin) Info() plugins.Info {
	return plugins.Info{Name: "self", Summary: "a node that dials itself", Priority: 100, EagerLimit: 64 << 10}
}

func (plugin) Open(plugins.Env) (plugins.Transport, error) {
	return &transport{}, nil
}

var errOtherNode = errors.New("the peer is another node")

type transport struct{ table pairing.Table }

func (t *transport) Connect(_ context.Context, s plugins.Session) (plugins.Link, error) {
	return t.table.Connect(s, errOtherNode, func() (a, b plugins.Link) { return newPair() })
}

func (t *transport) Close() error { return nil }
