package rpc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"

	"google.golang.org/protobuf/proto"
)

// Codec turns values into bytes and back. It is used from many goroutines.
type Codec[T any] interface {
	// Append appends v's encoding to dst, and keeps neither dst nor the result.
	Append(dst []byte, v T) ([]byte, error)
	// Decode returns a value that does not refer to data, which is reused.
	Decode(data []byte) (T, error)
}

// BytesCodec carries bytes as they are.
type BytesCodec struct{}

// Append appends v to dst.
func (BytesCodec) Append(dst, v []byte) ([]byte, error) { return append(dst, v...), nil }

// Decode returns a copy of data.
func (BytesCodec) Decode(data []byte) ([]byte, error) { return bytes.Clone(data), nil }

// JSONCodec carries a T as encoding/json writes it.
type JSONCodec[T any] struct{}

// Append appends v as JSON to dst.
func (JSONCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	data, err := json.Marshal(&v)
	return append(dst, data...), err
}

// Decode parses JSON.
func (JSONCodec[T]) Decode(data []byte) (T, error) {
	var v T
	err := json.Unmarshal(data, &v)
	return v, err
}

// ProtoCodec carries a protobuf message. T is a pointer to a generated type.
type ProtoCodec[T proto.Message] struct{}

// Append appends v in protobuf's wire format to dst.
func (ProtoCodec[T]) Append(dst []byte, v T) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(dst, v)
}

// Decode parses a new message.
func (c ProtoCodec[T]) Decode(data []byte) (T, error) {
	var none T
	if err := c.flaw(); err != nil {
		return none, err
	}
	v := none.ProtoReflect().New().Interface().(T)
	return v, proto.Unmarshal(data, v)
}

// flaw refuses an interface type, which does not say what message to make.
func (ProtoCodec[T]) flaw() error {
	var none T
	if any(none) == nil {
		return fmt.Errorf("%v is an interface: name a pointer to a generated message type", reflect.TypeFor[T]())
	}
	return nil
}
