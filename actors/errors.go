package actors

import (
	"errors"

	"github.com/spindle-go/spindle/internal/errs"
)

var (
	errNodeClosed     = errs.Reworded("the node is closed", errs.ErrClosed)
	errListenerClosed = errs.Reworded("the listener is closed", errs.ErrClosed)
	errAborted        = errs.Reworded("spindle: the connection was aborted here", errs.ErrClosed)
	errNoName         = errs.Reworded("no peer has the empty name", errs.ErrUnauthorized)
	errEvicted        = errors.New("dropped to make room for newer handshakes")
)
