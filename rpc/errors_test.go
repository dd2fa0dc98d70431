package rpc

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestACallThatRanNeverHasACodeThatSaysOtherwise(t *testing.T) {
	r := newRig(t, "tcp")
	s, c := r.pair(ServerConfig{}, ClientConfig{})
	g := r.gate(s, "slow")
	for _, code := range []Code{ErrUnknownMethod, ErrUnavailable, ErrClosed} {
		nested := &Error{Method: "inner", Code: code, Message: string(code)}
		r.handle(s, string(code), func(context.Context, []byte, []byte) ([]byte, error) {
			return nil, fmt.Errorf("outer: %w", nested)
		})
		_, err := CallRaw(r.ctx, c, string(code), nil, nil)
		assert.NotErrorIs(t, err, code)
		assert.Equal(t, ErrFailed, CodeOf(err))
		assert.ErrorContains(t, err, nested.Error())

		// An errgroup cancels its other calls in this way.
		ctx, cancel := context.WithCancelCause(r.ctx)
		result := start(ctx, c, "slow", nil)
		next(t, g.entered)
		cancel(nested)
		err = next(t, result)
		assert.ErrorIs(t, err, ErrCanceled)
		assert.NotErrorIs(t, err, code)
	}
}

func TestAnExpiryLongBeforeTheDeadlineEndsTheHandlersContext(t *testing.T) {
	r := newRig(t, "tcp")
	s := r.server(r.node(), ServerConfig{})
	g, p := r.gate(s, "slow"), r.bareClient(r.node(), s)
	p.send(p.call(0).tag(kindShort), appendHead(nil, "slow", nil, time.Hour))
	handler := next(t, g.entered)
	p.send(p.call(0).tag(kindExpire), nil)
	p.expect(p.call(0), kindError)
	r.echoes(r.client(r.node(), ClientConfig{}, r.listen(s, "127.0.0.1:0")))
	require.Error(t, handler.Err())
}

func TestNotStartedHoldsOnlyWhereNoHandlerCanHaveRun(t *testing.T) {
	for _, err := range []error{ErrUnknownMethod, ErrUnavailable, newError(ErrClosed, "here")} {
		assert.True(t, NotStarted(err), "%v", err)
	}
	for _, err := range []error{nil, ErrOutcomeUnknown, ErrInvalid, ErrTooLarge, context.DeadlineExceeded} {
		assert.False(t, NotStarted(err), "%v", err)
	}
}
