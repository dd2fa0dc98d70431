package pubsub

import (
	"errors"
	"io"
)

var (
	errNoNode  = errors.New("the node is nil")
	errSilent  = errors.New("connected, but the peer has not answered: has it called pubsub.Listen?")
	errPattern = error(reworded{"bad pattern", ErrTopic})
	errHungUp  = reworded{"the publisher's node closed the connection without ending the subscription", io.EOF}
)

func inWords(cause error) error {
	if errors.Is(cause, io.EOF) {
		return errHungUp
	}
	return cause
}

// reworded is another error to errors.Is, in words that suit the occasion.
type reworded struct {
	text string
	is   error
}

func (e reworded) Error() string { return e.text }
func (e reworded) Unwrap() error { return e.is }

// Calls return these wrapped: test with errors.Is. A publisher or subscriber that
// has been closed, or whose node has, returns [spindle.ErrClosed].
var (
	// ErrBreak means that the subscription was interrupted, and that messages may
	// have been missed. It is not final: the subscriber is subscribing again. The
	// error wraps its cause too.
	ErrBreak = errors.New("break in the subscription")
	// ErrPublisherClosed is the cause of a break that the publisher announced.
	ErrPublisherClosed = errors.New("the publisher has closed")
	// ErrSlow means that the publisher has ended the subscription under the
	// policy [Disconnect].
	ErrSlow = errors.New("disconnected for being too slow")
	// ErrNoPublisher means that the peer has no publisher for this connection, or
	// did not answer within Options.Timeout.
	ErrNoPublisher = errors.New("no publisher")
	// ErrFull means that the publisher has Config.MaxSubscribers already.
	ErrFull = errors.New("the publisher takes no more subscribers")
	// ErrTopic means that a topic or pattern is malformed, or that there are too
	// many patterns.
	ErrTopic = errors.New("bad topic")
	// ErrProtocol means that the peer speaks another version, or that either side
	// found a message malformed.
	ErrProtocol = errors.New("protocol error")
)
