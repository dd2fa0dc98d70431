package rpc

import "context"

// Interceptor runs around each call, on a client or on a server. It calls next to
// go on, perhaps with another context, or returns an error instead. next must be
// over when it returns.
//
// On a client, next includes waiting for a server and the retries. On a server it
// includes decoding, so a refused request is never parsed.
type Interceptor func(ctx context.Context, method string, next func(context.Context) error) error

// intercept runs last inside the chain, whose first is the outermost.
func intercept(ctx context.Context, chain []Interceptor, method string, last func(context.Context) error) error {
	succeeded := false
	next := func(ctx context.Context) error {
		err := last(ctx)
		succeeded = err == nil
		return err
	}
	for i := len(chain) - 1; i >= 0; i-- {
		inner := next
		next = func(ctx context.Context) error { return chain[i](ctx, method, inner) }
	}
	if err := next(ctx); err != nil || succeeded {
		return err
	}
	return newError(ErrFailed, "an interceptor of %q returned nil, but there is no response", method)
}
