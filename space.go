package spindle

import (
	"context"

	"github.com/spindle-go/spindle/internal/engine"
)

// Space keeps traffic apart. A receive or a handler sees only the messages of its
// own space, and a stall in one space does not stall another. Both sides use the
// same name.
type Space engine.Space

func (s *Space) engine() *engine.Space { return (*engine.Space)(s) }

// Space opens the space with that name, or returns it if it is open. Messages
// that came for it earlier have waited, within the budget. The default space is
// "". A name has at most 255 bytes, and one connection sends in at most 1,024
// spaces that are not closed; calls beyond either limit fail.
func (n *Node) Space(name string) *Space { return (*Space)(n.engine.Space(name)) }

// Name returns the space's name.
func (s *Space) Name() string { return s.engine().Name() }

// Close ends the space on this node, and does not wait. Its receives, its sends
// that have not begun, and all later calls fail with ErrClosed. What Send has
// accepted still arrives. Messages for it are discarded, those that wait and those
// that come; a discarded one counts as matched. Peers are not told.
//
// A closed space does not open again, so give the next one another name: the node
// remembers the last 4,096. Close is idempotent, and leaves the default space open.
func (s *Space) Close() { s.engine().Close() }

// On returns c as it sends and receives in this space. Its other methods, Close
// among them, act on the whole connection. On panics if c is of another node.
func (s *Space) On(c *Conn) *Conn { return (*Conn)(s.engine().On(c.lane().Conn())) }

// Recv is [Node.Recv] in this space.
func (s *Space) Recv(ctx context.Context, m Match, buf []byte) (Status, error) {
	return status(s.engine().Recv(ctx, nil, m.engine(), buf))
}

// RecvMessage is [Node.RecvMessage] in this space.
func (s *Space) RecvMessage(ctx context.Context, m Match) (Message, error) {
	return message(s.engine().RecvMessage(ctx, nil, m.engine()))
}

// PostRecv is [Node.PostRecv] in this space.
func (s *Space) PostRecv(m Match, buf []byte) *Request {
	return (*Request)(s.engine().PostRecv(nil, m.engine(), buf))
}

// Probe is [Node.Probe] in this space.
func (s *Space) Probe(ctx context.Context, m Match) (Status, error) {
	return status(s.engine().Probe(ctx, nil, m.engine()))
}

// TryProbe is [Node.TryProbe] in this space.
func (s *Space) TryProbe(m Match) (Status, error) {
	return status(s.engine().TryProbe(nil, m.engine()))
}

// Handle is [Node.Handle] in this space.
func (s *Space) Handle(m Match, h func(Message)) (remove func()) {
	if h == nil {
		panic("spindle: Handle with a nil handler")
	}
	return s.engine().Handle(m.engine(), func(l *engine.Lane, tag uint64, data []byte) {
		h(Message{Conn: (*Conn)(l.Conn().Lane()), Tag: Tag(tag), Data: data, lane: l})
	})
}

// Recv is [Conn.Recv] from any connection; Status.Conn says which. It never
// returns io.EOF, and fails because of a peer only if it was matched to that
// peer's unfinished message.
func (n *Node) Recv(ctx context.Context, m Match, buf []byte) (Status, error) {
	return (*Space)(n.space).Recv(ctx, m, buf)
}

// RecvMessage is [Conn.RecvMessage] from any connection.
func (n *Node) RecvMessage(ctx context.Context, m Match) (Message, error) {
	return (*Space)(n.space).RecvMessage(ctx, m)
}

// PostRecv is [Conn.PostRecv] from any connection.
func (n *Node) PostRecv(m Match, buf []byte) *Request { return (*Space)(n.space).PostRecv(m, buf) }

// Probe is [Conn.Probe] on any connection.
func (n *Node) Probe(ctx context.Context, m Match) (Status, error) {
	return (*Space)(n.space).Probe(ctx, m)
}

// TryProbe is [Conn.TryProbe] on any connection.
func (n *Node) TryProbe(m Match) (Status, error) { return (*Space)(n.space).TryProbe(m) }

// Handle gives h the messages that m matches and no posted receive wants,
// including those that wait already. Of several handlers that match, the earliest
// added gets the message. A node runs one handler at a time, with each
// connection's messages in order.
//
// h runs on whichever goroutine is polling. So it must not block, nor take a lock
// that is held across a blocking call on the node. It may call Reply, TrySend,
// the Post methods, Cancel and remove. One that takes over a second is logged
// with its stack; one that panics is logged and stays in place. A message above
// Config.MaxAlloc ends its connection.
//
// After remove returns, h gets no further message, but a call may still be running.
func (n *Node) Handle(m Match, h func(Message)) (remove func()) {
	return (*Space)(n.space).Handle(m, h)
}
