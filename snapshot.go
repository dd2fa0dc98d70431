package spindle

import (
	"github.com/spindle-go/spindle/snapshot"
)

// Snapshot describes what the node waits for, and what waits for it. Package observe
// explains it. Taking one stops the program's goroutines for a moment.
func (n *Node) Snapshot() snapshot.Process { return n.inspect.Snapshot() }

// Gauges is a Snapshot without State, Calls and Free. It stops no goroutine, so it suits
// a metrics collector.
func (n *Node) Gauges() snapshot.Process { return n.inspect.Gauges() }
