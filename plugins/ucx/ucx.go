// Package ucx is the plugin for the networks that UCX serves. A blank import adds it:
//
//	import _ "github.com/spindle-go/spindle/plugins/ucx"
//
// Each connection has a UCP worker and an endpoint of its own. Frames are active
// messages. A one-sided operation is a put or a get where a card checks its key;
// elsewhere the memory's owner checks it, and the bytes move as a tagged message.
//
// UCX opens ports of its own, encrypts nothing and trusts whoever reaches them.
//
// The plugin needs Linux, cgo and, at run time, UCX 1.13 or later. Without one of
// these it says so, and the next plugin is used.
package ucx

import (
	"regexp"

	"github.com/spindle-go/spindle/plugins"
)

const (
	priority         = 8
	hardwarePriority = 45
	defaultLibrary   = "libucp.so.0"
)

func init() { plugins.Register(Plugin()) }

// Plugin returns the plugin, which is registered as "ucx".
func Plugin() plugins.Plugin { return plugin{} }

type plugin struct {
	// anyLanes uses puts and gets even where UCX emulates them. It is for tests.
	anyLanes bool
}

func (plugin) Info() plugins.Info {
	return plugins.Info{Name: "ucx", Summary: "InfiniBand, RoCE and the other networks of UCX", Priority: priority, EagerLimit: 16 << 10}
}

var validList = regexp.MustCompile(`^\^?[\w.:@\\-]+(,[\w.:@\\-]+)*$`)

func (plugin) Options() []plugins.Option {
	return []plugins.Option{
		{
			Name: "transports", Help: "The transports that UCX may use.",
			Want: "a list as for UCX_TLS, such as rc,sm", Default: "UCX_TLS, or all", Valid: validList.MatchString,
		},
		{
			Name: "devices", Help: "The network devices that UCX may use.",
			Want: "a list as for UCX_NET_DEVICES, such as mlx5_0:1", Default: "UCX_NET_DEVICES, or lo for a peer that met us on this host and all for others",
			Valid: validList.MatchString,
		},
		{Name: "library", Help: "The file of UCX's UCP library.", Want: "a path", Default: defaultLibrary},
	}
}
