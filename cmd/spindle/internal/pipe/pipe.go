// Package pipe copies a stream of bytes over a connection.
//
// The sender marks the end of its input and the receiver confirms that it wrote
// everything out, so neither takes a broken connection for success. Each side
// holds one chunk; the connection's budget bounds the rest.
//
// A read or write of a file cannot be interrupted, so Send and Receive may leave
// a goroutine blocked in one when they fail: they are for a process that then
// exits.
package pipe

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spindle-go/spindle"
)

// The tags spell "pipe" at the top, to differ from other programs'.
const (
	tagData    spindle.Tag = 0x70697065<<32 + iota // the next bytes
	tagEnd                                         // the input has ended
	tagVerdict                                     // back: empty for success, else why not
)

const (
	chunkBytes   = 256 << 10
	verdictBytes = 1 << 10
)

// Send copies in to conn, and returns nil once the receiver has written it all.
func Send(ctx context.Context, conn *spindle.Conn, in io.Reader) error {
	outcome := make(chan error, 2)
	// Waiting from the start is what notices a dead receiver while the input is idle.
	go func() { outcome <- awaitVerdict(ctx, conn) }()
	go func() {
		// If the connection has ended, the verdict has the better explanation.
		if err := sendAll(ctx, conn, in); err != nil && !ended(err) {
			outcome <- err
		}
	}()
	return <-outcome
}

func ended(err error) bool {
	return errors.Is(err, spindle.ErrClosed) || errors.Is(err, spindle.ErrPeerLost)
}

func sendAll(ctx context.Context, conn *spindle.Conn, in io.Reader) error {
	// Accept passes over a connection that has ended without a message, so the
	// receiver would never hear of an input that fails at once.
	if err := conn.Send(ctx, tagData, nil); err != nil {
		return err
	}
	chunk := make([]byte, chunkBytes)
	for {
		n, readErr := in.Read(chunk)
		if n > 0 {
			if err := conn.Send(ctx, tagData, chunk[:n]); err != nil {
				return err
			}
		}
		switch {
		case errors.Is(readErr, io.EOF):
			return conn.Send(ctx, tagEnd, nil)
		case readErr != nil:
			return fmt.Errorf("cannot read the input: %w", readErr)
		}
	}
}

func awaitVerdict(ctx context.Context, conn *spindle.Conn) error {
	verdict := make([]byte, verdictBytes)
	status, err := conn.Recv(ctx, spindle.AnyTag, verdict)
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the listener closed the connection before it had written everything")
	case err != nil && !errors.Is(err, spindle.ErrTruncated):
		return fmt.Errorf("lost the listener before it had written everything: %w", err)
	case status.Tag != tagVerdict:
		return fmt.Errorf("%q is not 'spindle pipe --listen'", conn.PeerName())
	case status.Len > 0:
		return fmt.Errorf("the listener failed: %q", verdict[:status.N])
	}
	return nil
}

// Receive copies what Send sends to out, and closes out. It tells the sender the
// outcome, which arrives once the caller has closed conn in order.
func Receive(ctx context.Context, conn *spindle.Conn, out io.WriteCloser) error {
	outcome := make(chan error, 1)
	go func() { outcome <- receiveAll(ctx, conn, out) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-outcome:
		var verdict []byte
		if err != nil {
			verdict = []byte(err.Error())
		}
		// Our outcome stands whether or not the sender is there to hear it.
		_ = conn.Send(ctx, tagVerdict, verdict)
		return err
	}
}

func receiveAll(ctx context.Context, conn *spindle.Conn, out io.WriteCloser) error {
	chunk := make([]byte, chunkBytes)
	for written := 0; ; {
		status, err := conn.Recv(ctx, spindle.AnyTag, chunk)
		switch {
		case errors.Is(err, io.EOF):
			return fmt.Errorf("the dialler stopped after %d bytes, before the end of its input", written)
		case err != nil && !errors.Is(err, spindle.ErrTruncated):
			return fmt.Errorf("lost the dialler after %d bytes, before the end of its input: %w", written, err)
		case err != nil, status.Tag != tagData && status.Tag != tagEnd:
			return fmt.Errorf("%q is not 'spindle pipe --dial'", conn.PeerName())
		case status.Tag == tagEnd:
			// Some file systems report a failed write only now.
			if err := out.Close(); err != nil {
				return fmt.Errorf("cannot write the output: %w", err)
			}
			return nil
		}
		if _, err := out.Write(chunk[:status.N]); err != nil {
			return fmt.Errorf("cannot write the output: %w", err)
		}
		written += status.N
	}
}
