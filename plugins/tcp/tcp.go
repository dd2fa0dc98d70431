// Package tcp is the plugin that carries frames on the handshake's own socket,
// TCP or Unix, so a connection needs one port and passes proxies and NAT.
//
// A link keeps its descriptor out of Go's netpoller, and makes only
// non-blocking system calls on it. A lone frame costs one of them, and a burst
// is coalesced. Each half buffers at most 336 KiB; after Trim the whole link
// holds under 4 KiB.
//
// If the handshake's socket has TLS on it, the frames go through that session,
// still without blocking. Each half then buffers up to 80 KiB more, and
// crypto/tls keeps room for the largest record that it has read.
package tcp

import (
	"context"

	"github.com/spindle-go/spindle/plugins"
)

func init() { plugins.Register(Plugin()) }

// Plugin returns the plugin, which importing this package also registers.
func Plugin() plugins.Plugin { return plugin{} }

type plugin struct{}

func (plugin) Info() plugins.Info {
	return plugins.Info{
		Name:       "tcp",
		Summary:    "the connection's own TCP or Unix socket",
		Priority:   10,
		EagerLimit: 64 << 10,
	}
}

func (plugin) Open(plugins.Env) (plugins.Transport, error) { return transport{}, nil }

type transport struct{}

func (transport) Connect(_ context.Context, s plugins.Session) (plugins.Link, error) {
	conn := s.TakeSocket()
	fd, err := duplicate(conn)
	if err != nil {
		return nil, err
	}
	return newLink(fd, conn), nil
}

func (transport) Close() error { return nil }
