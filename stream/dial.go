package stream

import (
	"context"
	"errors"
	"net"

	"github.com/spindle-go/spindle"
)

// Dial opens a stream to the listener at addr, and returns a [*Conn]. It returns
// once the stream is in the listener's backlog, and ctx has no hold on it then.
//
// All of a node's streams to one addr share a connection, which is closed half a
// second after the last of them. If it has ended, or its listener has, Dial makes
// another. Where a node listens but takes no streams, the error is [ErrNoListener].
func Dial(ctx context.Context, node *spindle.Node, addr string) (net.Conn, error) {
	h, err := hubOf(node)
	if err != nil {
		return nil, dialError(addr, err)
	}
	for retried := false; ; retried = true {
		s, reused, err := h.connect(ctx, addr)
		if err != nil {
			return nil, dialError(addr, err)
		}
		c, err := s.open(ctx)
		stale := err != nil && (errors.Is(err, ErrNoListener) || s.lane.Err() != nil)
		if stale {
			h.mu.Lock()
			s.unroute()
			h.mu.Unlock()
		}
		s.release()
		if err == nil {
			return c, nil
		}
		if !stale || !reused || retried {
			return nil, dialError(addr, err)
		}
	}
}

// DialOn is [Dial] on a connection that node has already, whichever side made it.
// The package never closes conn. The stream goes to the peer's listener that took
// conn, or else to its listener with an empty address.
func DialOn(ctx context.Context, node *spindle.Node, conn *spindle.Conn) (net.Conn, error) {
	if conn == nil {
		return nil, dialError("", errors.New("the connection is nil"))
	}
	s, err := sessionOn(node, conn)
	if err == nil {
		var c *Conn
		if c, err = s.open(ctx); err == nil {
			return c, nil
		}
	}
	return nil, dialError(conn.RemoteAddr(), err)
}

func sessionOn(node *spindle.Node, conn *spindle.Conn) (*session, error) {
	h, err := hubOf(node)
	if err != nil {
		return nil, err
	}
	lane := laneOf(h.main, conn)
	if lane == nil {
		return nil, errors.New("the connection is of another node")
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.session(lane), nil
}

// laneOf is space.On, with nil in place of its panic.
func laneOf(space *spindle.Space, conn *spindle.Conn) *spindle.Conn {
	defer func() { _ = recover() }()
	return space.On(conn)
}

func dialError(addr string, err error) error {
	if err = bare("dial", err); errors.Is(err, context.DeadlineExceeded) {
		err = timeoutError{err}
	}
	return &net.OpError{Op: "dial", Net: network, Addr: address(addr), Err: err}
}
