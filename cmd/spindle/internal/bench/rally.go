package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spindle-go/spindle"
)

// player is one side of a ping-pong that needs more than Send and Recv.
type player interface {
	send(ctx context.Context, seq uint64) error
	// receive checks payload seq, or returns errEndOfPass.
	receive(ctx context.Context, seq uint64) error
}

// errEndOfPass is a failure only to the dialler, whose turn it is to end one.
var errEndOfPass = errors.New("the peer ended the pass")

// serveRally times round trips as dialler.pingPong does, which is spelt out so
// that Latency times no call through an interface.
func serveRally(ctx context.Context, side player, duration time.Duration, trips *histogram) (uint64, error) {
	start := time.Now()
	var before time.Duration
	for seq := uint64(0); ; seq++ {
		if err := side.send(ctx, seq); err != nil {
			return 0, err
		}
		now := time.Since(start)
		if seq > 0 {
			trips.add(now - before)
		}
		before = now
		if err := side.receive(ctx, seq); err != nil {
			return 0, err
		}
		if now >= duration && seq > 0 {
			return seq + 1, nil
		}
	}
}

// answerRally is the listener's side of serveRally.
func answerRally(ctx context.Context, side player) (uint64, error) {
	for seq := uint64(0); ; seq++ {
		err := side.receive(ctx, seq)
		if err == nil {
			err = side.send(ctx, seq)
		}
		switch {
		case err == nil:
		case errors.Is(err, errEndOfPass):
			return seq, nil
		default:
			return 0, err
		}
	}
}

// awaitEnd takes the one message that may come in a pass of one-sided
// operations, and returns errEndOfPass for it. A last reply is left for explain.
func awaitEnd(ctx context.Context, conn *spindle.Conn) error {
	status, err := conn.Probe(ctx, spindle.AnyTag)
	switch {
	case err != nil:
		return err
	case status.Tag == tagReply:
		return fmt.Errorf("the peer gave up: %w", spindle.ErrClosed)
	case status.Tag != tagData || status.Len != 0:
		return errStranger
	}
	if _, err := conn.Recv(ctx, spindle.Match{Tag: tagData}, nil); err != nil {
		return err
	}
	return errEndOfPass
}
