package rpc

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// The bounds of the pause before a busy server is asked again.
const (
	firstBusyPause = time.Millisecond
	maxBusyPause   = 50 * time.Millisecond
)

// Call calls m and waits for its response. ctx's deadline, cancellation and
// metadata reach the handler. While no server is there or has room, Call waits.
//
// The error is an [*Error], unless an interceptor gives another. A call that ends
// with ctx may have run.
func Call[Req, Resp any](ctx context.Context, c *Client, m Method[Req, Resp], request Req) (Resp, error) {
	if c == nil {
		var none Resp
		return none, noClient(m.name)
	}
	if len(c.config.Interceptors) == 0 {
		return callTyped(ctx, c, m, request)
	}
	return intercepted(ctx, c, m.name, func(ctx context.Context) (Resp, error) { return callTyped(ctx, c, m, request) })
}

// CallRaw is [Call] in the caller's buffers: it appends the reply to dst and
// returns it. If dst has room and request and reply are short, it allocates nothing.
//
// Those above 16 KiB are not copied. So once such a transfer has begun, CallRaw
// sees it through whatever ctx says, as [spindle.Conn.Send] does.
func CallRaw(ctx context.Context, c *Client, method string, request, dst []byte) ([]byte, error) {
	if c == nil {
		return nil, noClient(method)
	}
	if len(c.config.Interceptors) == 0 {
		return callRaw(ctx, c, method, request, dst)
	}
	return intercepted(ctx, c, method, func(ctx context.Context) ([]byte, error) { return callRaw(ctx, c, method, request, dst) })
}

func intercepted[Resp any](ctx context.Context, c *Client, method string, call func(context.Context) (Resp, error)) (Resp, error) {
	var response, none Resp
	err := intercept(ctx, c.config.Interceptors, method, func(ctx context.Context) (err error) {
		response, err = call(ctx)
		return err
	})
	if err != nil {
		return none, err
	}
	return response, nil
}

func callTyped[Req, Resp any](ctx context.Context, c *Client, m Method[Req, Resp], request Req) (none Resp, _ error) {
	x := exchange{method: m.name}
	if err := m.check(); err != nil {
		return none, x.failed(err)
	}
	encoded := newBuffer()
	defer buffers.Put(encoded) // a transfer that outlives the call is too long to be in it
	var err error
	if x.request, err = m.request.Append(encoded[:0:maxShortBody], request); err != nil {
		return none, x.failed(newError(ErrInvalid, "cannot encode the request: %w", err))
	}
	defer x.recycle()
	if err := c.exchange(ctx, &x); err != nil {
		return none, x.failed(err)
	}
	response, err := m.response.Decode(x.reply)
	if err != nil {
		return none, x.failed(newError(ErrInvalid, "cannot decode the response: %w", err))
	}
	return response, nil
}

func callRaw(ctx context.Context, c *Client, method string, request, dst []byte) ([]byte, error) {
	x := exchange{method: method, request: request, dst: dst, borrows: true}
	defer x.recycle()
	if err := c.exchange(ctx, &x); err != nil {
		return nil, x.failed(err)
	}
	if x.long {
		return x.reply, nil
	}
	return append(dst, x.reply...), nil
}

// exchange offers x to one server after another until one starts it.
func (c *Client) exchange(ctx context.Context, x *exchange) *Error {
	if err := checkName(x.method); err != nil {
		return err
	}
	if len(x.request) > c.config.MaxMessage {
		return tooLarge("request", len(x.request), "ClientConfig", c.config.MaxMessage)
	}
	if x.metadata = outgoingMetadata(ctx); len(x.metadata) > maxMetadata {
		return newError(ErrTooLarge, "the metadata has %d bytes, and the limit is %d", len(x.metadata), maxMetadata)
	}
	x.buf = newBuffer()
	var pauses *backoff.ExponentialBackOff
	for refusals := 0; ctx.Err() == nil; {
		l, err := c.pick(ctx)
		if err != nil {
			return err
		}
		switch err := l.attempt(ctx, x); err {
		case errRetry:
		case errBusy:
			if pauses == nil {
				x.refused, pauses = true, newBackoff(firstBusyPause, maxBusyPause)
			}
			if refusals++; refusals >= len(c.view.Load().links) {
				refusals = 0
				pause(ctx, l.retired, pauses)
			}
		default:
			return err
		}
	}
	return gaveUp(ctx, "before the call started")
}
