package spindle

import (
	"context"

	"github.com/spindle-go/spindle/internal/engine"
)

// Conn is a connection to one peer. One from Dial or Accept sends and receives
// in the default space; [Space.On] gives the same connection in another.
// Pointers to it may be compared and used as map keys.
type Conn engine.Lane

func (c *Conn) lane() *engine.Lane { return (*engine.Lane)(c) }

// Send sends a message, and returns when data may be reused. It does not wait
// for a receive while the peer has budget for unmatched messages. The message
// then leaves without another call, but only Flush or Close says that it arrived.
//
// If Send returns ctx's error, nothing was sent. Once the first byte of a large
// message has left, ctx no longer matters: the transfer finishes, or fails
// within PeerTimeout of its last progress.
func (c *Conn) Send(ctx context.Context, tag Tag, data []byte) error {
	return c.lane().Send(ctx, uint64(tag), data)
}

// TrySend is Send, but returns ErrWouldBlock, with no effect, instead of
// waiting. It has to copy a message above the plugin's eager limit. One above
// Config.ReplyQueue too can never be sent this way, and its error is also
// ErrTooLarge.
func (c *Conn) TrySend(tag Tag, data []byte) error {
	return c.lane().TrySend(uint64(tag), data)
}

// SendParts is Send for one message made of several slices.
func (c *Conn) SendParts(ctx context.Context, tag Tag, parts ...[]byte) error {
	return c.lane().SendParts(ctx, uint64(tag), parts)
}

// SendSync is Send, but returns only when a receive or a handler has matched the
// message.
func (c *Conn) SendSync(ctx context.Context, tag Tag, data []byte) error {
	return c.lane().SendSync(ctx, uint64(tag), data)
}

// PostSend starts a Send and does not wait. data must stay unchanged until the
// request completes.
func (c *Conn) PostSend(tag Tag, data []byte) *Request {
	return (*Request)(c.lane().PostSend(uint64(tag), data))
}

// PostSendParts starts a SendParts and does not wait. The bytes of the parts
// must stay unchanged until the request completes.
func (c *Conn) PostSendParts(tag Tag, parts ...[]byte) *Request {
	return (*Request)(c.lane().PostSendParts(uint64(tag), parts))
}

// PostSendSync starts a SendSync and does not wait. data must stay unchanged
// until the request completes.
func (c *Conn) PostSendSync(tag Tag, data []byte) *Request {
	return (*Request)(c.lane().PostSendSync(uint64(tag), data))
}

// Recv receives the earliest message that m matches into buf. A short buffer
// gets the prefix, the true Len and ErrTruncated. When no such message is left
// and the peer has closed, it returns io.EOF.
//
// If Recv returns ctx's error, nothing was consumed. Once it is matched to a
// large message, ctx no longer matters: the transfer finishes, is withdrawn, or
// fails within PeerTimeout of its last progress.
func (c *Conn) Recv(ctx context.Context, m Match, buf []byte) (Status, error) {
	return status(c.lane().Space().Recv(ctx, c.lane(), m.engine(), buf))
}

// RecvMessage is Recv for a message of unknown size: it allocates Data, which
// the caller owns. A message above Config.MaxAlloc gives ErrTooLarge, with its
// Conn and Tag, and stays queued.
func (c *Conn) RecvMessage(ctx context.Context, m Match) (Message, error) {
	return message(c.lane().Space().RecvMessage(ctx, c.lane(), m.engine()))
}

// PostRecv starts a Recv and does not wait. buf must be left alone until the
// request completes.
func (c *Conn) PostRecv(m Match, buf []byte) *Request {
	return (*Request)(c.lane().Space().PostRecv(c.lane(), m.engine(), buf))
}

// Probe waits for a message that m matches and that no posted receive or handler
// takes, and describes it. It takes nothing.
func (c *Conn) Probe(ctx context.Context, m Match) (Status, error) {
	return status(c.lane().Space().Probe(ctx, c.lane(), m.engine()))
}

// TryProbe is Probe, but returns ErrWouldBlock instead of waiting.
func (c *Conn) TryProbe(m Match) (Status, error) {
	return status(c.lane().Space().TryProbe(c.lane(), m.engine()))
}

// Flush returns nil when every completed send on the connection, in any space,
// has reached the peer's node. The peer's program need not have received them.
func (c *Conn) Flush(ctx context.Context) error { return c.lane().Conn().Flush(ctx) }

// Err returns nil while the connection is open. After that it says what ended
// it: ErrClosed if this side closed or aborted, io.EOF if the peer closed, or
// ErrPeerLost. Messages may still wait to be received.
func (c *Conn) Err() error { return c.lane().Conn().Err() }

// Stats are a connection's counters, over all its spaces.
type Stats struct {
	// Sent counts messages whose last byte has gone to the transport, and
	// Received those that have arrived whole.
	MessagesSent, BytesSent, MessagesReceived, BytesReceived uint64
	// Queued counts sends that wait, for room, credit or a receive.
	QueuedSends, QueuedBytes int
	// Unmatched counts messages that wait here for a receive, announced ones
	// included. The bytes are those charged to the budget.
	UnmatchedMessages, UnmatchedBytes int
	// Credit is what small messages in this Conn's space may cost before the
	// peer has to grant more. Each costs its length plus 128.
	Credit int
}

// Stats returns the connection's counters.
func (c *Conn) Stats() Stats { return Stats(c.lane().Stats()) }
