package stream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/spindle-go/spindle"
)

// Calls return these inside a [*net.OpError]: test with [errors.Is].
var (
	// ErrNoListener means that the peer has no stream listener for the
	// connection, or closed it before it accepted the stream.
	ErrNoListener = errors.New("no stream listener")
	// ErrLimit means that the listener's backlog is full, or that the connection
	// has all the streams that it may have. A later dial can succeed.
	ErrLimit = errors.New("too many streams")
)

var (
	errPeerClosed  = fmt.Errorf("the peer has closed the stream: %w", syscall.EPIPE)
	errWriteClosed = fmt.Errorf("the stream is closed for writing: %w", syscall.EPIPE)
	errProtocol    = errors.New("the peer broke the stream protocol")
	errBinding     = fmt.Errorf("%w: the peer is still setting one up", ErrNoListener)
	errSilent      = fmt.Errorf("%w: the peer's node does not answer: it has to call stream.Listen", ErrNoListener)
	errNoRoom      = fmt.Errorf("%w: the connection has its limit of %d", ErrLimit, maxStreams)
	errNoStream    = &net.OpError{Op: "use", Net: network, Err: fmt.Errorf("the Conn is not from Dial, DialOn or Accept: %w", syscall.EINVAL)}
	errNodeClosed  = error(nodeClosedError{})
	errUnanswered  = errors.New("connected, but the peer has not answered: has it called stream.Listen?")
)

type nodeClosedError struct{}

func (nodeClosedError) Error() string   { return "the node is closed" }
func (nodeClosedError) Unwrap() []error { return []error{net.ErrClosed, spindle.ErrClosed} }

// bare takes the operation and the address off an error of Node.Dial or
// Node.Listen, since a [net.OpError] names both.
func bare(op string, err error) error {
	if cause := errors.Unwrap(err); cause != nil && strings.HasPrefix(err.Error(), "spindle: "+op) {
		return cause
	}
	return err
}

// timeoutError is for [net.OpError.Timeout], which does not unwrap.
type timeoutError struct{ error }

func (timeoutError) Timeout() bool   { return true }
func (e timeoutError) Unwrap() error { return e.error }

// carrierError translates the end of a connection for the streams that were open
// on it. To them even an orderly close is a loss, and must not pass for io.EOF.
func carrierError(carrier *spindle.Conn, err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, spindle.ErrClosed) && errors.Is(carrier.Err(), io.EOF):
		return fmt.Errorf("%w: %q closed the connection under the stream: %w", spindle.ErrPeerLost, carrier.PeerName(), syscall.ECONNRESET)
	case errors.Is(err, spindle.ErrClosed):
		return fmt.Errorf("%w: %w", net.ErrClosed, err)
	}
	return err
}
