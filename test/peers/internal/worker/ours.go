package worker

import (
	"context"
	"fmt"
	"net"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/spindle-go/spindle/pubsub"
	"github.com/spindle-go/spindle/remote"
	"github.com/spindle-go/spindle/rpc"
	streams "github.com/spindle-go/spindle/stream"
)

// These adapters are Spindle's doors, each with its default settings.

var echoMethod = rpc.Raw(topic)

func rpcCalls(w *worker) (call, error) {
	e, err := w.openNode()
	if err != nil {
		return nil, err
	}
	addr, err := w.host(1, e.serveRPC)
	if err != nil || w.rank != 0 {
		return nil, err
	}
	client, err := rpc.NewClient(e.node, rpc.ClientConfig{}, addr)
	if err != nil {
		return nil, err
	}
	w.cleanUp = append(w.cleanUp, client.Close)
	if w.Handler {
		return func(_ int, request, room []byte) ([]byte, error) {
			return rpc.CallRaw(w.ctx, client, topic, request, room[:0])
		}, nil
	}
	return func(_ int, request, _ []byte) ([]byte, error) { return rpc.Call(w.ctx, client, echoMethod, request) }, nil
}

func (e *nodeEndpoint) serveRPC() (addr string, err error) {
	server, err := rpc.NewServer(e.node, rpc.ServerConfig{})
	if err != nil {
		return "", err
	}
	e.w.cleanUp = append(e.w.cleanUp, server.Close)
	if e.w.Handler {
		echo := func(_ context.Context, request, dst []byte) ([]byte, error) { return append(dst, request...), nil }
		err = rpc.RegisterRaw(server, topic, echo, rpc.OnPoller())
	} else {
		err = rpc.Register(server, echoMethod, func(_ context.Context, request []byte) ([]byte, error) { return request, nil })
	}
	if err != nil {
		return "", err
	}
	return server.Listen(e.w.nodeAddr())
}

func pubsubSends(w *worker, deliver func([]byte)) (send, error) {
	e, err := w.openNode()
	if err != nil {
		return nil, err
	}
	var publisher *pubsub.Publisher
	addr, err := w.host(0, func() (addr string, err error) {
		if publisher, err = pubsub.Listen(e.node, w.nodeAddr(), pubsub.Config{}); err != nil {
			return "", err
		}
		w.cleanUp = append(w.cleanUp, publisher.Close)
		return publisher.Addr(), nil
	})
	if err != nil || w.rank == 0 {
		return func(data []byte) error { return publisher.Publish(w.ctx, topic, data) }, err
	}
	subscriber, err := pubsub.Subscribe(w.ctx, e.node, addr, pubsub.Options{}, topic)
	if err != nil {
		return nil, err
	}
	w.cleanUp = append(w.cleanUp, subscriber.Close)
	go func() {
		for {
			m, err := subscriber.Recv(w.ctx)
			if err != nil {
				w.fail(fmt.Errorf("subscriber %d: %w", w.rank, err))
				return
			}
			deliver(m.Data)
		}
	}()
	return nil, nil
}

// startRemote listens on loopback for either plugin, since a PID's address is a host and a port.
func (w *worker) startRemote() (*actor.ActorSystem, error) {
	e, err := w.openNode()
	if err != nil {
		return nil, err
	}
	r, err := remote.Start(e.node, loopback)
	if err != nil {
		return nil, err
	}
	w.cleanUp = append(w.cleanUp, r.Close)
	return e.node.System(), nil
}

func (w *worker) openStreams() (*connEndpoint, error) {
	e, err := w.openNode()
	if err != nil {
		return nil, err
	}
	return &connEndpoint{
		w:         w,
		netListen: func() (net.Listener, error) { return streams.Listen(e.node, w.nodeAddr()) },
		netDial:   func(addr string) (net.Conn, error) { return streams.Dial(w.ctx, e.node, addr) },
	}, nil
}
