package inspect

import (
	"context"
	"time"

	"github.com/spindle-go/spindle/internal/snapwire"
	"github.com/spindle-go/spindle/snapshot"
)

// startSocket lets this user's tools ask for snapshots. A node works as well without.
func (n *Node) startSocket() error {
	if !n.Settings.Inspect || inBubble() {
		return nil
	}
	stop, err := snapwire.Serve(n.ID, n.answer)
	if err != nil {
		n.Logger.Info().Err(err).Msg("spindle ps will not find this node")
		return nil
	}
	n.closers = append(n.closers, func(context.Context) error {
		stop()
		return nil
	})
	return nil
}

// inBubble reports whether testing/synctest's clock is in force, which a goroutine that
// waits on a socket would stop. Only that clock has no monotonic reading.
func inBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck // Equal would ignore the reading
}

func (n *Node) answer(ctx context.Context, request snapwire.Request) snapwire.Reply {
	if request.Gather <= 0 {
		return snapwire.Reply{Processes: []snapshot.Process{n.Snapshot()}}
	}
	if gather := n.World().Gather; gather != nil {
		return snapwire.Reply{Processes: gather(ctx)}
	}
	return snapwire.Reply{Error: "the node is in no group"}
}
