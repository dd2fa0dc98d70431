// Package shm is the plugin for processes on one host. Frames travel through
// rings in a sealed memfd, with no system call while both sides are awake.
//
// The segment is passed over a Unix socket, so it has no name to leak and
// cannot shrink under a peer. Two processes are on one host when that succeeds,
// never because their host names agree. The socket stays open as the doorbell,
// and its end is the peer's death. No process touches another's private memory.
//
// It needs Linux. Elsewhere it says so, and the next plugin is used.
package shm

import "github.com/spindle-go/spindle/plugins"

func init() { plugins.Register(Plugin()) }

// Plugin returns the plugin, which is registered as "shm".
func Plugin() plugins.Plugin { return plugin{} }

type plugin struct{}

func (plugin) Info() plugins.Info {
	return plugins.Info{Name: "shm", Summary: "shared memory on one host", Priority: 90, EagerLimit: 16 << 10}
}
