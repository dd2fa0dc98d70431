// Package remote carries Proto.Actor messages between processes.
package remote

import (
	"context"
	"errors"

	"github.com/spindle-go/spindle"
)

// Remote connects one node's actor system to those of other nodes.
type Remote struct{ address string }

// Start takes the place of Proto.Actor's remote for node.System().
func Start(node *spindle.Node, addr string) (*Remote, error) { return nil, errors.ErrUnsupported }

// Address is the address in the PIDs of this node's actors.
func (r *Remote) Address() string { return r.address }

// Shutdown sends what is queued and ends the remote.
func (r *Remote) Shutdown(ctx context.Context) error { return errors.ErrUnsupported }

// Close is Shutdown without a context.
func (r *Remote) Close() error { return r.Shutdown(context.Background()) }

// Stats are a remote's counters.
type Stats struct {
	// Sent and Received count user messages, and Overflowed those that found a queue full.
	Sent, Received, Overflowed uint64
}

// Stats returns the counters.
func (r *Remote) Stats() Stats { return Stats{} }
