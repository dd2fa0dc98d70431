package rpc

import (
	"cmp"

	"google.golang.org/protobuf/proto"
)

// Method is a name with the codecs of its request and response. Client and server
// share the value, so the compiler checks that they agree.
type Method[Req, Resp any] struct {
	name     string
	request  Codec[Req]
	response Codec[Resp]
	flaw     error // of a codec
}

// NewMethod returns a method with any codecs. A name has 1 to 255 bytes.
func NewMethod[Req, Resp any](name string, request Codec[Req], response Codec[Resp]) Method[Req, Resp] {
	return Method[Req, Resp]{name, request, response, cmp.Or(flawOf(request), flawOf(response))}
}

func flawOf[T any](codec Codec[T]) error {
	if c, ok := codec.(interface{ flaw() error }); ok {
		return c.flaw()
	}
	return nil
}

// Raw returns a method that takes and gives bytes.
func Raw(name string) Method[[]byte, []byte] { return NewMethod(name, BytesCodec{}, BytesCodec{}) }

// JSON returns a method whose request and response travel as JSON.
func JSON[Req, Resp any](name string) Method[Req, Resp] {
	return NewMethod(name, JSONCodec[Req]{}, JSONCodec[Resp]{})
}

// Proto returns a method that takes and gives protobuf messages.
func Proto[Req, Resp proto.Message](name string) Method[Req, Resp] {
	return NewMethod(name, ProtoCodec[Req]{}, ProtoCodec[Resp]{})
}

// Name returns the name that the method is registered and called under.
func (m Method[Req, Resp]) Name() string { return m.name }

func (m Method[Req, Resp]) check() *Error {
	if m.request == nil || m.response == nil {
		return newError(ErrInvalid, "method %q lacks a codec", m.name)
	}
	if m.flaw != nil {
		return newError(ErrInvalid, "method %q: %w", m.name, m.flaw)
	}
	return nil
}

func checkName(name string) *Error {
	if name == "" || len(name) > maxName {
		return newError(ErrInvalid, "a method's name has 1 to %d bytes, not %d", maxName, len(name))
	}
	return nil
}
