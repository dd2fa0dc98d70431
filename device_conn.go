package spindle

import (
	"context"

	"github.com/spindle-go/spindle/internal/device"
)

// SendDevice is Send from GPU memory. The message is an ordinary one, which any
// receive or handler takes. If the driver fails, so does the send, with its cause,
// and the message is not delivered: a receive that has got a part of it fails too.
//
// A large message to a process of the same user on shared memory may go from GPU to
// GPU. That process can then read and write the whole allocation that data lies in,
// until it is freed; Spindle there reads the message and no more.
func (c *Conn) SendDevice(ctx context.Context, tag Tag, data DeviceBuffer) error {
	return c.lane().SendDevice(ctx, uint64(tag), device.Buffer(data))
}

// PostSendDevice starts a SendDevice and does not wait. data must stay unchanged
// until the request completes. Cancel waits for a copy of it that is under way.
func (c *Conn) PostSendDevice(tag Tag, data DeviceBuffer) *Request {
	return (*Request)(c.lane().PostSendDevice(uint64(tag), device.Buffer(data)))
}

// RecvDevice is Recv into GPU memory, of any message. If the driver fails, the
// message is consumed, and the receive returns its Status and the cause.
func (c *Conn) RecvDevice(ctx context.Context, m Match, buf DeviceBuffer) (Status, error) {
	return status(c.lane().Space().RecvDevice(ctx, c.lane(), m.engine(), device.Buffer(buf)))
}

// PostRecvDevice starts a RecvDevice and does not wait. buf must be left alone until
// the request completes.
func (c *Conn) PostRecvDevice(m Match, buf DeviceBuffer) *Request {
	return (*Request)(c.lane().Space().PostRecvDevice(c.lane(), m.engine(), device.Buffer(buf)))
}

// RecvDevice is [Node.RecvDevice] in this space.
func (s *Space) RecvDevice(ctx context.Context, m Match, buf DeviceBuffer) (Status, error) {
	return status(s.engine().RecvDevice(ctx, nil, m.engine(), device.Buffer(buf)))
}

// PostRecvDevice is [Node.PostRecvDevice] in this space.
func (s *Space) PostRecvDevice(m Match, buf DeviceBuffer) *Request {
	return (*Request)(s.engine().PostRecvDevice(nil, m.engine(), device.Buffer(buf)))
}

// RecvDevice is [Conn.RecvDevice] from any connection, as [Node.Recv] is.
func (n *Node) RecvDevice(ctx context.Context, m Match, buf DeviceBuffer) (Status, error) {
	return (*Space)(n.space).RecvDevice(ctx, m, buf)
}

// PostRecvDevice is [Conn.PostRecvDevice] from any connection.
func (n *Node) PostRecvDevice(m Match, buf DeviceBuffer) *Request {
	return (*Space)(n.space).PostRecvDevice(m, buf)
}
