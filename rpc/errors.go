package rpc

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

var errNoNode = errors.New("rpc: the node is nil")

// Code is a kind of error that keeps its identity between processes. A handler
// returns one, wrapped or not, and the caller tests for it with errors.Is.
// Programs declare their own, of up to 255 bytes:
//
//	const ErrSoldOut rpc.Code = "shop: sold out"
type Code string

// Error returns the code as it is.
func (c Code) Error() string { return string(c) }

// neverStarted reports whether c proves that no handler was given the call.
func (c Code) neverStarted() bool {
	return c == ErrUnknownMethod || c == ErrUnavailable || c == ErrClosed
}

// The codes that this package gives. ErrUnknownMethod, ErrUnavailable and ErrClosed
// prove that the call never started, and no other does. If a handler or a server's
// interceptor returns one of these three, it travels as ErrFailed.
const (
	// ErrFailed is the code of a handler's error that has no other to travel with.
	ErrFailed Code = "failed"
	// ErrCanceled stands for context.Canceled. An [Error] with it is both.
	ErrCanceled Code = "canceled"
	// ErrDeadlineExceeded does the same for context.DeadlineExceeded.
	ErrDeadlineExceeded Code = "deadline exceeded"
	// ErrUnknownMethod means that the server has no method of that name.
	ErrUnknownMethod Code = "unknown method"
	// ErrInvalid means that a name, a request or a reply is not well formed.
	ErrInvalid Code = "invalid"
	// ErrTooLarge means that a request, a reply or metadata is above its limit.
	ErrTooLarge Code = "too large"
	// ErrPanic means that the handler panicked. The server logs the stack.
	ErrPanic Code = "panic"
	// ErrUnavailable means that waiting for a server is of no use: each one
	// refuses this client, speaks another version, does not run rpc or has no
	// plugin in common with it, or no plugin can dial its address.
	ErrUnavailable Code = "unavailable"
	// ErrOutcomeUnknown means that the call was sent and no answer will come.
	// It may or may not have run, and is never retried.
	ErrOutcomeUnknown Code = "outcome unknown"
	// ErrClosed means that the client, the server or their node was closed here.
	ErrClosed Code = "closed"
)

// Codes for handlers and interceptors, which this package never gives.
const (
	// ErrNotFound means that what the call names does not exist.
	ErrNotFound Code = "not found"
	// ErrUnauthenticated means that the caller has not proved who it is.
	ErrUnauthenticated Code = "unauthenticated"
	// ErrPermissionDenied means that the caller may not make this call.
	ErrPermissionDenied Code = "permission denied"
)

// Error is the error of a call.
type Error struct {
	// Method is the name that was called.
	Method string
	// Code is what errors.Is finds.
	Code Code
	// Message is the text of the handler's error, cut at 8 KiB, or says what else
	// went wrong. It may be the peer's text: Error quotes it if need be.
	Message string

	cause error // only of an error that arose here
}

func newError(code Code, format string, args ...any) *Error {
	err := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: string(code) + ": " + err.Error(), cause: err}
}

// Error names the method and gives the message.
func (e *Error) Error() string {
	text := strings.ReplaceAll(e.Message, "\u00a0", " ") // protobuf's errors have no-break spaces
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		text = strconv.Quote(text)
	}
	if e.Method == "" {
		return "rpc: " + text
	}
	return fmt.Sprintf("rpc: call %q: %s", e.Method, text)
}

// Unwrap returns the code, the context error that it stands for if any, and the
// cause of an error that arose in this process. A cause with a code of its own,
// such as another call's error that has cancelled the context, is left out.
func (e *Error) Unwrap() []error {
	list := []error{e.Code}
	switch e.Code {
	case ErrCanceled:
		list = append(list, context.Canceled)
	case ErrDeadlineExceeded:
		list = append(list, context.DeadlineExceeded)
	}
	if _, coded := errors.AsType[Code](e.cause); e.cause != nil && !coded {
		list = append(list, e.cause)
	}
	return list
}

// CodeOf returns err's code: "" for nil, and ErrFailed for an error that has none.
func CodeOf(err error) Code {
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.DeadlineExceeded):
		return ErrDeadlineExceeded
	case errors.Is(err, context.Canceled):
		return ErrCanceled
	}
	return ErrFailed
}

// NotStarted reports whether err proves that no handler was given the call, so that
// making it again is safe even if it is not idempotent.
func NotStarted(err error) bool { return CodeOf(err).neverStarted() }

func noClient(method string) *Error {
	err := newError(ErrInvalid, "the client is nil")
	err.Method = method
	return err
}

// gaveUp is the error of a call whose context has ended.
func gaveUp(ctx context.Context, while string) *Error {
	code := CodeOf(ctx.Err())
	return &Error{Code: code, Message: string(code) + " " + while, cause: context.Cause(ctx)}
}
