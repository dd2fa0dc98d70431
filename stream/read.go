package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/spindle-go/spindle"
)

// reader is a stream's incoming direction. Unread bytes lie in rest, then in
// swept, then in the node's queue.
type reader struct {
	gate gate

	// mu is held by whoever receives the stream's messages, also while it blocks:
	// the dial, a Read, a sweep or the drain. It guards what follows.
	mu      sync.Mutex
	staging []byte // takes a message that the caller's buffer might not hold
	rest    []byte // of staging
	swept   bytes.Buffer
	err     error // what follows the unread bytes
	ended   bool  // no further message will come

	window  int // the most bytes that may be unread
	allowed int // what the peer may still send
	owed    int // read, and not given back as credit yet
	credit  [creditBytes]byte
}

// Read reads what has arrived, and waits if nothing has. It returns io.EOF only
// after the peer's Close or CloseWrite; if the connection ends before, the error is
// [spindle.ErrPeerLost].
func (c *Conn) Read(p []byte) (int, error) {
	if c.unset() {
		return 0, errNoStream
	}
	c.in.mu.Lock()
	n, err := c.read(p)
	c.in.mu.Unlock()
	if err == nil || err == io.EOF { //nolint:errorlint // only the bare value is the end of the stream
		return n, err
	}
	return n, c.opError("read", err)
}

func (c *Conn) read(p []byte) (int, error) {
	r := &c.in
	for {
		ctx, err := r.gate.enter()
		n := 0
		switch {
		case err != nil || len(p) == 0:
			return 0, err
		case len(r.rest) != 0:
			n = copy(p, r.rest)
			r.rest = r.rest[n:]
		case r.swept.Len() != 0:
			n = copy(p, r.swept.Next(len(p)))
			if r.swept.Len() == 0 {
				r.swept = bytes.Buffer{}
			}
		case r.err != nil:
			return 0, r.err
		case len(p) >= c.chunk:
			n = len(c.receive(ctx, p))
		default:
			if r.staging == nil {
				r.staging = make([]byte, c.chunk)
			}
			data := c.receive(ctx, r.staging)
			n = copy(p, data)
			r.rest = data[n:]
		}
		if n != 0 {
			if r.owed += n; r.owed >= r.window/4 {
				c.grant()
			}
			return n, nil
		}
	}
}

// receive waits for one message, and returns its data if it has any.
func (c *Conn) receive(ctx context.Context, buf []byte) []byte {
	status, err := c.session.lane.Recv(ctx, c.id.readerKinds(), buf)
	return c.take(status, err, buf)
}

// take acts on the outcome of a receive into buf.
func (c *Conn) take(status spindle.Status, err error, buf []byte) []byte {
	r := &c.in
	if err != nil && !errors.Is(err, spindle.ErrTruncated) {
		if !errors.Is(err, context.Canceled) {
			r.end(carrierError(c.session.lane, err))
		}
		return nil
	}
	switch k, _ := parseTag(status.Tag); {
	case k == kindData && status.Len != 0 && status.Len <= min(c.chunk, r.allowed):
		r.allowed -= status.Len
		return buf[:status.N]
	case k == kindEnd:
		r.end(io.EOF)
	case k == kindClose:
		c.out.gate.shut(errPeerClosed)
		r.end(io.EOF)
	case k == kindRefuse:
		err := parseRefusal(buf[:status.N])
		c.out.gate.shut(err)
		r.end(err)
	case r.err == nil:
		r.err = fmt.Errorf("%w: a message of kind %d and %d bytes, with credit for %d", errProtocol, k, status.Len, r.allowed)
		c.out.gate.shut(r.err)
	}
	return nil
}

func (r *reader) end(err error) {
	if r.ended = true; r.err == nil {
		r.err = err
	}
}

// grant gives back what has been read, and widens the window of a stream that
// keeps being read.
func (c *Conn) grant() {
	r := &c.in
	if r.err != nil {
		return
	}
	growth := c.session.widen(min(r.owed, maxWindowBytes-r.window))
	n := r.owed + growth
	r.window, r.allowed, r.owed = r.window+growth, r.allowed+n, 0
	c.session.tell(c.id.tag(kindCredit), appendCredit(r.credit[:0], n))
}

// sweep moves the stream's queued messages out of the connection's budget, unless
// somebody is receiving them.
func (c *Conn) sweep(scratch []byte) {
	r := &c.in
	if !r.mu.TryLock() {
		return
	}
	defer r.mu.Unlock()
	for !r.ended {
		request := c.session.lane.PostRecv(c.id.readerKinds(), scratch)
		request.Cancel() // too late exactly if a message was waiting
		status, err := request.Wait(context.Background())
		request.Release()
		data := c.take(status, err, scratch)
		if r.err == nil {
			r.swept.Write(data)
		}
		if data == nil {
			return
		}
	}
}

// drain discards the messages of a closed stream, up to the peer's last.
func (c *Conn) drain() {
	r := &c.in
	r.mu.Lock()
	defer r.mu.Unlock()
	r.staging, r.rest, r.swept = nil, nil, bytes.Buffer{}
	for !r.ended {
		c.receive(context.Background(), nil)
	}
}
