package spindle

import (

	// These three need no cgo, daemon or privilege, so every program has them.
	_ "github.com/spindle-go/spindle/plugins/self"
	_ "github.com/spindle-go/spindle/plugins/tcp"
	_ "github.com/spindle-go/spindle/shm"
)

// PluginStatus describes a plugin as one node has it.
type PluginStatus struct {
	Name, Summary string
	// Priority and EagerLimit are the values in force.
	Priority, EagerLimit int
	// Allowed says that Config.Plugins lets connections use it.
	Allowed bool
	// Err says why it cannot be used on this host. A plugin that is not allowed
	// is never opened, so its Err is nil.
	Err error
}

// Plugins lists every known plugin, best first, those not allowed last.
func (n *Node) Plugins() []PluginStatus {
	var list []PluginStatus
	for _, p := range n.control.Plugins() {
		list = append(list, PluginStatus{
			Name: p.Name, Summary: p.Summary, Priority: p.Priority, EagerLimit: p.EagerLimit,
			Allowed: p.Allowed, Err: p.Err,
		})
	}
	return list
}
