package actors

import (
	"errors"

	"github.com/spindle-go/spindle/internal/errs"
)

var (
	errNodeClosed     = reworded{"the node is closed", errs.ErrClosed}
	errListenerClosed = reworded{"the listener is closed", errs.ErrClosed}
	errAborted        = reworded{"spindle: the connection was aborted here", errs.ErrClosed}
	errNoName         = reworded{"no peer has the empty name", errs.ErrUnauthorized}
	errEvicted        = errors.New("dropped to make room for newer handshakes")
)

// reworded is a sentinel in words that fit inside a longer message.
type reworded struct {
	text     string
	sentinel error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.sentinel }
