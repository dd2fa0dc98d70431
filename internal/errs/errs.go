// Package errs holds the sentinel errors that the root package exports, so that
// every layer can return them. Each exists once, and is tested with errors.Is. The
// package imports nothing of Spindle.
package errs

import "errors"

// The root package documents what each of these means to a user.
var (
	ErrTruncated    = errors.New("spindle: message truncated")
	ErrClosed       = errors.New("spindle: closed")
	ErrPeerLost     = errors.New("spindle: peer lost")
	ErrTooLarge     = errors.New("spindle: message too large")
	ErrWouldBlock   = errors.New("spindle: would block")
	ErrUnauthorized = errors.New("spindle: unauthorized")
	ErrBadAddress   = errors.New("bad address")
	ErrNoPlugin     = errors.New("no plugin in common")
	ErrStarted      = errors.New("it is too late to set up the actor system: that must come before the first Listen, Dial or Declare on the node")
)

// The errors of one-sided access.
var (
	ErrBadKey       = Reworded("spindle: the peer has no window with that key", ErrUnauthorized)
	ErrNoRight      = Reworded("spindle: the window does not allow that", ErrUnauthorized)
	ErrWindowClosed = Reworded("spindle: the window is closed", ErrClosed)
	ErrOutOfRange   = errors.New("spindle: outside the window")
	ErrMisaligned   = errors.New("spindle: misaligned")
)

// Reworded returns an error that is sentinel, in words of its own or that fit inside
// a longer message.
func Reworded(text string, sentinel error) error { return &reworded{text, sentinel} }

type reworded struct {
	text     string
	sentinel error
}

func (r *reworded) Error() string { return r.text }
func (r *reworded) Unwrap() error { return r.sentinel }

// ErrBroken from a link means that another can carry on where it stopped. Users
// never test for it.
var ErrBroken = errors.New("the link broke")
