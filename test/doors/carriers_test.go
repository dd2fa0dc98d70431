package doors

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/pubsub"
	"github.com/spindle-go/spindle/remote"
	"github.com/spindle-go/spindle/rpc"
	"github.com/spindle-go/spindle/stream"
)

func (p *pair) closeLater(c io.Closer) { p.Cleanup(func() { assert.NoError(p, c.Close()) }) }

// gatedCodec stalls the remote itself. A stalled actor would only fill its mailbox.
type gatedCodec struct{ gate *gate }

func (gatedCodec) Name() string { return "gated" }

func (gatedCodec) TypeName(message any) (string, bool) {
	_, ok := message.([]byte)
	return "bytes", ok
}

func (gatedCodec) Append(dst []byte, message any) ([]byte, error) {
	return append(dst, message.([]byte)...), nil
}

func (c gatedCodec) Decode(_ string, data []byte) (any, error) {
	c.gate.pass()
	return bytes.Clone(data), nil
}

// startRemotes returns what is left to do once the nodes are connected.
func (p *pair) startRemotes(g *gate) (attach func() carrier) {
	config := remote.Config{Codecs: []remote.Codec{gatedCodec{g}}}
	here, err := remote.StartWith(p.client, "", config)
	require.NoError(p, err)
	p.closeLater(here)
	there, err := remote.StartWith(p.server, "", config)
	require.NoError(p, err)
	p.closeLater(there)

	arrived := make(chan []byte, floodCount)
	sink := p.server.System().Root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		if data, ok := c.Message().([]byte); ok {
			arrived <- data
		}
	}))
	return func() carrier {
		address, err := here.Attach(p.ctx, p.conn)
		require.NoError(p, err)
		pid := actor.NewPID(address, sink.Id)
		return func(messages [][]byte) error {
			return relay(messages, func(data []byte) error {
				p.client.System().Root.Send(pid, data)
				return nil
			}, func(int) ([]byte, error) {
				select {
				case data := <-arrived:
					return data, nil
				case <-p.ctx.Done():
					return nil, p.ctx.Err()
				}
			})
		}
	}
}

func (p *pair) calls(g *gate) carrier {
	server, err := rpc.NewServer(p.server, rpc.ServerConfig{MaxConcurrent: 2, MaxQueue: 8})
	require.NoError(p, err)
	p.closeLater(server)
	echo := rpc.Raw("echo")
	require.NoError(p, rpc.Register(server, echo, func(_ context.Context, request []byte) ([]byte, error) {
		g.pass()
		return request, nil
	}))
	_, err = server.Listen("")
	require.NoError(p, err)
	client, err := rpc.NewClientOn(p.client, p.conn, rpc.ClientConfig{})
	require.NoError(p, err)
	p.closeLater(client)
	return func(messages [][]byte) error {
		var calls sync.WaitGroup
		failures := make([]error, len(messages))
		for id, request := range messages {
			calls.Go(func() {
				reply, err := rpc.Call(p.ctx, client, echo, request)
				failures[id] = compare(id, request, reply, err)
			})
		}
		calls.Wait()
		return errors.Join(failures...)
	}
}

func (p *pair) stream(g *gate) carrier {
	listener, err := stream.Listen(p.server, "")
	require.NoError(p, err)
	p.closeLater(listener)
	out, err := stream.DialOn(p.ctx, p.client, p.conn)
	require.NoError(p, err)
	p.closeLater(out)
	in, err := listener.Accept()
	require.NoError(p, err)
	p.closeLater(in)
	deadline, _ := p.ctx.Deadline()
	require.NoError(p, errors.Join(in.SetDeadline(deadline), out.SetDeadline(deadline)))
	return func(messages [][]byte) error {
		return relay(messages, func(data []byte) error {
			_, err := out.Write(data)
			return err
		}, func(size int) ([]byte, error) {
			g.pass()
			data := make([]byte, size)
			_, err := io.ReadFull(in, data)
			return data, err
		})
	}
}

// feed has a window above the budget, so that its stall uses all of that up.
func (p *pair) feed(g *gate) carrier {
	publisher, err := pubsub.Listen(p.client, "", pubsub.Config{WindowBytes: 2 * budget, QueueBytes: budget})
	require.NoError(p, err)
	p.closeLater(publisher)
	subscriber, err := pubsub.SubscribeOn(p.ctx, p.server, p.back, pubsub.Options{}, ">")
	require.NoError(p, err)
	p.closeLater(subscriber)
	return func(messages [][]byte) error {
		return relay(messages, func(data []byte) error {
			return publisher.Publish(p.ctx, "topic", data)
		}, func(int) ([]byte, error) {
			g.pass()
			m, err := subscriber.Recv(p.ctx)
			return m.Data, err
		})
	}
}

// tags is the program's own traffic. Its receive takes any tag from any connection,
// so a door's message that came its way would fail the comparison.
func (p *pair) tags(g *gate) carrier {
	return func(messages [][]byte) error {
		return relay(messages, func(data []byte) error {
			return p.conn.Send(p.ctx, 1, data)
		}, func(int) ([]byte, error) {
			g.pass()
			m, err := p.server.RecvMessage(p.ctx, spindle.AnyTag)
			return m.Data, err
		})
	}
}
