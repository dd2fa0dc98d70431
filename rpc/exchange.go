package rpc

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spindle-go/spindle"
)

// This file is the client's fast path: one attempt at a call, on one link.

// maxResent is the longest request that a busy server is sent again unasked.
const maxResent = 256

// These two say that an attempt never started. No caller sees them.
var errRetry, errBusy = new(Error), new(Error)

// exchange is a call on the client.
type exchange struct {
	method   string
	metadata []byte
	request  []byte
	borrows  bool   // request and dst are the caller's: no transfer may outlive the call
	dst      []byte // what a long reply is appended to
	refused  bool   // by a busy server

	buf   *[maxShort]byte // for short messages in both directions; nil if left to abandon
	reply []byte          // in buf, unless long
	long  bool
}

func (x *exchange) failed(err *Error) error {
	err.Method = x.method
	return err
}

func (x *exchange) recycle() {
	if x.buf != nil {
		buffers.Put(x.buf)
	}
}

func (l *link) attempt(ctx context.Context, x *exchange) *Error {
	s := l.acquire(ctx)
	if s == nil {
		return errRetry
	}
	err := l.sendHead(ctx, s, x)
	if err == nil {
		err = l.awaitAnswer(ctx, s, x)
	}
	if x.buf != nil {
		l.release(s)
	}
	return err
}

// isShort reports whether the request travels with its head.
func (x *exchange) isShort() bool {
	if x.refused && len(x.request) > maxResent {
		return false
	}
	return len(x.method)+len(x.metadata)+len(x.request) <= maxShortBody
}

func (l *link) sendHead(ctx context.Context, s *slot, x *exchange) *Error {
	var timeout time.Duration
	if deadline, ok := ctx.Deadline(); ok {
		if timeout = time.Until(deadline); timeout <= 0 {
			return newError(ErrDeadlineExceeded, "the call had no time left to start")
		}
	}
	k, message := kindShort, appendHead(x.buf[:0], x.method, x.metadata, timeout)
	if x.isShort() {
		message = append(message, x.request...)
	} else {
		k, message = kindLong, appendLength(message, len(x.request))
	}
	err := l.requests.TrySend(s.id.tag(k), message)
	if err == nil {
		return nil
	}
	if errors.Is(err, spindle.ErrWouldBlock) {
		send := l.requests.PostSend(s.id.tag(k), message)
		if _, err = l.await(ctx, s, send); err == nil {
			send.Release()
			return nil
		}
		if ctx.Err() != nil {
			if send.Cancel() {
				return errRetry
			}
			l.abandon(ctx, s, x, send, nil)
			return gaveUp(ctx, "while sending the request")
		}
	}
	// A send that fails has not delivered its message.
	l.retire(err)
	return errRetry
}

func (l *link) awaitAnswer(ctx context.Context, s *slot, x *exchange) *Error {
	for owesBody := !x.isShort(); ; owesBody = false {
		status, failure := l.receive(ctx, s, x, x.buf[:], false)
		if failure != nil {
			return failure
		}
		data := x.buf[:status.N]
		switch k := kindOf(status.Tag); {
		case k == kindShort && len(data) > l.config.MaxMessage:
			return tooLarge("reply", len(data), "ClientConfig", l.config.MaxMessage)
		case k == kindShort:
			x.reply = data
			return nil
		case k == kindLong:
			return l.receiveBody(ctx, s, x, data)
		case k == kindError:
			if err, ok := parseError(data); ok {
				return err
			}
			return l.violated()
		case k == kindBusy:
			return errBusy
		case k == kindDraining:
			l.retire(errDraining)
			return errRetry
		case k != kindProceed || !owesBody:
			return l.violated()
		}
		if err := l.sendBody(ctx, s, x); err != nil {
			return err
		}
	}
}

func (l *link) sendBody(ctx context.Context, s *slot, x *exchange) *Error {
	body := x.request
	if !x.borrows && len(body) <= maxShortBody {
		body = slices.Clone(body) // it is in a buffer that ends with the call
	}
	send := l.bodies.PostSend(s.id.tag(kindBody), body)
	_, err := l.await(ctx, s, send)
	switch {
	case err == nil:
		send.Release()
		return nil
	case ctx.Err() == nil:
		l.retire(err)
		return errRetry
	case x.borrows:
		settle(send)
	}
	l.abandon(ctx, s, x, send, nil)
	return gaveUp(ctx, "while sending the request")
}

func (l *link) receiveBody(ctx context.Context, s *slot, x *exchange, announcement []byte) *Error {
	length, ok := parseLength(announcement)
	if !ok {
		return l.violated()
	}
	if length > l.config.MaxMessage {
		l.abandon(ctx, s, x, nil, nil)
		return tooLarge("reply", length, "ClientConfig", l.config.MaxMessage)
	}
	x.reply, x.long = slices.Grow(x.dst, length)[:len(x.dst)+length], true
	status, err := l.receive(ctx, s, x, x.reply[len(x.dst):], x.borrows)
	// A goodbye that disowns a call which has been answered is not believed.
	if err == errRetry || err == nil && (kindOf(status.Tag) != kindBody || status.N != length) {
		return l.violated()
	}
	return err
}

// receive waits for the server's next message about the call.
func (l *link) receive(ctx context.Context, s *slot, x *exchange, buf []byte, borrowed bool) (spindle.Status, *Error) {
	r := l.replies.PostRecv(s.id.match(), buf)
	status, err := l.await(ctx, s, r)
	switch {
	case err == nil:
		if r.Release(); versionOf(status.Tag) != version {
			return status, l.violated()
		}
		return status, nil
	case ctx.Err() != nil:
		if borrowed && settle(r) {
			r = nil
		}
		l.abandon(ctx, s, x, nil, r)
		return status, gaveUp(ctx, "while waiting for the reply")
	case errors.Is(err, spindle.ErrTruncated):
		return status, l.violated()
	}
	<-l.over // the connection has ended, so serve finds the goodbye or the error at once
	if l.neverStarted(s.id) {
		return status, errRetry
	}
	return status, newError(ErrOutcomeUnknown, "%w", l.whyOver)
}

func (l *link) violated() *Error {
	l.end(errMalformed, nil)
	return newError(ErrOutcomeUnknown, "the server sent %w", errMalformed)
}

// settle returns when r is done with its buffer, and reports whether it had no effect.
func settle(r *spindle.Request) bool {
	r.Cancel()
	_, err := r.Wait(context.Background())
	return errors.Is(err, context.Canceled)
}

// abandon leaves a call that the server knows of to a goroutine, with its slot,
// its buffer and the send or receive under way. That cancels it, and takes the
// answer, which would otherwise stay in the connection's budget.
func (l *link) abandon(ctx context.Context, s *slot, x *exchange, send, receive *spindle.Request) {
	cancel, buf := kindCancel, x.buf
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		cancel = kindExpire
	}
	x.buf = nil
	go func() {
		defer l.release(s)
		defer buffers.Put(buf)
		if send != nil {
			settle(send)
		}
		// If this fails the link is ending, and so does the receive.
		_, _ = l.await(context.Background(), s, l.requests.PostSend(s.id.tag(cancel), nil))
		for range 3 { // proceed, long and body
			if receive == nil {
				receive = l.replies.PostRecv(s.id.match(), nil)
			}
			status, _ := l.await(context.Background(), s, receive)
			if k := kindOf(status.Tag); k != kindProceed && k != kindLong {
				return
			}
			receive = nil
		}
	}()
}
