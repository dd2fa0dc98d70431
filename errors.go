package spindle

import "github.com/spindle-go/spindle/internal/errs"

// Calls return these wrapped, with the peer and the cause: test with errors.Is.
// A receive on a connection that the peer has closed returns io.EOF.
var (
	// ErrTruncated means that the buffer was too short and holds a prefix. The
	// message is consumed, and the connection goes on.
	ErrTruncated = errs.ErrTruncated
	// ErrClosed means that the connection, listener or node was closed here, or
	// that a send was refused because the peer has closed.
	ErrClosed = errs.ErrClosed
	// ErrPeerLost means that the peer died, aborted, went silent or broke the
	// protocol.
	ErrPeerLost = errs.ErrPeerLost
	// ErrTooLarge means that a message is above MaxMessage or Config.MaxAlloc.
	ErrTooLarge = errs.ErrTooLarge
	// ErrWouldBlock means that a call which never waits would have had to, and
	// had no effect.
	ErrWouldBlock = errs.ErrWouldBlock
	// ErrUnauthorized means that one side would not admit the other, or that a
	// listener would be open to strangers.
	ErrUnauthorized = errs.ErrUnauthorized
	// ErrBadAddress means that an address is malformed, or that no plugin knows its
	// scheme. Trying again cannot help.
	ErrBadAddress = errs.ErrBadAddress
	// ErrNoPlugin means that no plugin is both allowed and usable on both sides.
	// Trying again cannot help until one side's settings change.
	ErrNoPlugin = errs.ErrNoPlugin
	// ErrStarted means that [Node.Prepare] came too late.
	ErrStarted = errs.ErrStarted
)

// The errors of one-sided access. A call that returns one has changed nothing in
// the window, unless that was closed in the middle of it.
var (
	// ErrBadKey means that a key is malformed, or is that of no open window at the
	// peer. It is also ErrUnauthorized.
	ErrBadKey = errs.ErrBadKey
	// ErrNoRight means that the window's Access does not allow the operation. It is
	// also ErrUnauthorized.
	ErrNoRight = errs.ErrNoRight
	// ErrWindowClosed means that the Window or the RemoteWindow has been closed. It
	// is also ErrClosed.
	ErrWindowClosed = errs.ErrWindowClosed
	// ErrOutOfRange means that an operation does not lie within the window.
	ErrOutOfRange = errs.ErrOutOfRange
	// ErrMisaligned means that an atomic operation's offset is no multiple of its
	// element's size.
	ErrMisaligned = errs.ErrMisaligned
)
