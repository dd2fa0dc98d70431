package bench

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-go/spindle"
)

// follower is the listener's side of one measurement.
type follower struct {
	request
	windows
	conn *spindle.Conn
	buf  []byte
}

// followPass runs one pass, and returns how many payloads it saw.
type followPass func(context.Context) (uint64, error)

func follow(ctx context.Context, node *spindle.Node, conn *spindle.Conn, r request, memory *allowance) error {
	need := r.Size * r.Test.buffers()
	if !memory.take(need) {
		return errors.New("other diallers are using the memory that this size needs: try again later")
	}
	defer memory.give(need)
	f := follower{request: r, conn: conn}
	defer f.close()
	key, err := f.open(ctx, node)
	if err != nil {
		return err
	}
	answer := reply{Key: key}
	for _, p := range passes {
		// A reply lets the dialler begin, so the pass has to be ready before it.
		run, err := f.prepare(p)
		if err != nil {
			return err
		}
		if err := sendControl(ctx, conn, tagReply, answer); err != nil {
			return err
		}
		count, err := run(ctx)
		if err != nil {
			return err
		}
		answer = reply{Messages: count}
	}
	return sendControl(ctx, conn, tagReply, answer)
}

// open makes the test's buffers, and returns the key of its window if it has one.
func (f *follower) open(ctx context.Context, node *spindle.Node) (key []byte, err error) {
	switch f.Test {
	case Put:
		if err := f.attach(ctx, f.conn, f.Key); err != nil {
			return nil, err
		}
		f.buf = make([]byte, f.Size)
		return f.alloc(node, f.Size, spindle.AccessWrite)
	case Get:
		if key, err = f.alloc(node, f.Size, spindle.AccessRead); err == nil {
			fill(f.own.Bytes()[:f.Size], windowSeq)
		}
		return key, err
	case Atomic:
		return f.alloc(node, f.Size, spindle.AccessAtomic)
	case Loan:
	default:
		f.buf = make([]byte, max(f.Size, len(endMarker(f.Size))))
	}
	return nil, nil
}

func (f *follower) prepare(p pass) (followPass, error) {
	switch f.Test {
	case Put:
		side, err := newPutter(f.conn, f.windows, p, f.buf)
		return func(ctx context.Context) (uint64, error) { return answerRally(ctx, side) }, err
	case Loan:
		side := &lender{conn: f.conn, pass: p, size: f.Size}
		return func(ctx context.Context) (uint64, error) { return answerRally(ctx, side) }, nil
	case Get:
		return func(ctx context.Context) (uint64, error) { return 0, f.standBy(ctx) }, nil
	case Atomic:
		word, err := f.own.Word(0)
		if err != nil {
			return nil, err
		}
		before := word.Load()
		return func(ctx context.Context) (uint64, error) {
			err := f.standBy(ctx)
			return word.Load() - before, err
		}, nil
	default:
		return func(ctx context.Context) (uint64, error) { return f.receive(ctx, p) }, nil
	}
}

// standBy waits out a pass in which this side's program takes no part.
func (f *follower) standBy(ctx context.Context) error {
	if err := awaitEnd(ctx, f.conn); !errors.Is(err, errEndOfPass) {
		return err
	}
	return nil
}

func (f *follower) receive(ctx context.Context, p pass) (uint64, error) {
	conn, buf, size := f.conn, f.buf, f.Size
	payload, echo := buf[:size], f.Test == Latency
	for seq := uint64(0); ; seq++ {
		status, err := conn.Recv(ctx, spindle.Match{Tag: tagData}, buf)
		switch {
		case err != nil:
			return 0, fmt.Errorf("message %d: %w", seq, err)
		case status.N != size && status.N == len(endMarker(size)):
			return seq, nil
		case status.N != size, !p.holds(payload, seq):
			return 0, corrupt(seq)
		case echo:
			if err := conn.Send(ctx, tagData, payload); err != nil {
				return 0, err
			}
		}
	}
}
