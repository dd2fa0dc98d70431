package worker

import (
	"context"
	"fmt"

	"github.com/spindle-go/spindle"
	_ "github.com/spindle-go/spindle/plugins/fabric" // for job.Fabric
	_ "github.com/spindle-go/spindle/plugins/ucx"    // for job.UCX
	"github.com/spindle-go/spindle/test/peers/internal/job"
)

// nodeEndpoint is Spindle with its default settings.
type nodeEndpoint struct {
	w        *worker
	node     *spindle.Node
	listener *spindle.Listener
}

func (w *worker) openNode() (*nodeEndpoint, error) {
	config := spindle.Config{Plugins: []string{string(w.Link)}}
	switch w.Link {
	case job.UCX:
		config.PluginOptions = map[string]map[string]string{"ucx": {"transports": w.Via}}
	case job.Fabric:
		config.PluginOptions = map[string]map[string]string{"fabric": {"provider": w.Via}}
	}
	node, err := spindle.Open(config)
	if err != nil {
		return nil, err
	}
	w.cleanUp = append(w.cleanUp, node.Close)
	return &nodeEndpoint{w: w, node: node}, nil
}

func (e *nodeEndpoint) listen() (addr string, err error) {
	if e.listener, err = e.node.Listen(e.w.nodeAddr()); err != nil {
		return "", err
	}
	return e.listener.Addr(), nil
}

func (e *nodeEndpoint) accept() (channel, error) { return e.listener.Accept(e.w.ctx) }

func (e *nodeEndpoint) dial(addr string) (channel, error) { return e.node.Dial(e.w.ctx, addr) }

// spindlePair is pair for a loop that needs more of Spindle than a channel.
func (w *worker) spindlePair() (*spindle.Node, *spindle.Conn, error) {
	e, err := w.openNode()
	if err != nil {
		return nil, nil, err
	}
	channels, err := w.connect(e, w.rank|1, 1)
	if err != nil {
		return nil, nil, err
	}
	conn, ok := channels[0].(*spindle.Conn)
	if !ok {
		return nil, nil, fmt.Errorf("a node made a %T", channels[0])
	}
	return e.node, conn, nil
}

// nodeWide sends on one connection and receives from all.
type nodeWide struct {
	channel
	node *spindle.Node
}

func (n nodeWide) Recv(ctx context.Context, m spindle.Match, buf []byte) (spindle.Status, error) {
	return n.node.Recv(ctx, m, buf)
}
