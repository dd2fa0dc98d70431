package remote

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-go/spindle"
)

// encode runs on the sender's goroutine, so a message may be changed as soon as
// it has been sent.
func (r *Remote) encode(dst []byte, target *actor.PID, e *actor.MessageEnvelope) (_ []byte, err error) {
	defer recoverInto(&err)
	codec, codecName, typeName, err := r.codecFor(e.Message)
	if err != nil {
		return nil, err
	}
	if dst, err = appendHead(dst, target, e.Sender, r.address, codecName, typeName); err != nil {
		return nil, err
	}
	if dst, err = appendHeaders(dst, e.Header); err != nil {
		return nil, err
	}
	dst = beginBody(dst)
	start := len(dst)
	if codec != nil {
		dst, err = codec.Append(dst, e.Message)
	} else {
		dst, err = appendProto(dst, e.Message.(proto.Message), r.address)
	}
	switch {
	case err != nil:
		return nil, err
	case len(dst) < start:
		return nil, fmt.Errorf("codec %q did not append to what it was given", codecName)
	case len(dst) > r.config.MaxMessage:
		return nil, r.errTooLarge(uint64(len(dst)))
	}
	endBody(dst, start)
	return dst, nil
}

// codecFor gives a nil codec for protobuf.
func (r *Remote) codecFor(message any) (codec Codec, codecName, typeName string, err error) {
	for _, codec := range r.config.Codecs {
		if typeName, ok := codec.TypeName(message); ok {
			return codec, codec.Name(), typeName, nil
		}
	}
	if m, ok := message.(proto.Message); ok {
		return nil, "", string(m.ProtoReflect().Descriptor().FullName()), nil
	}
	advice := "add one to Config.Codecs"
	if other := otherForm(message); other != nil && r.encodes(other) {
		advice = fmt.Sprintf("send a %T", other)
	}
	return nil, "", "", fmt.Errorf("%T is not a protobuf message, and no codec takes it: %s", message, advice)
}

// otherForm returns a value for a pointer, and a pointer for a value.
func otherForm(message any) any {
	switch t := reflect.TypeOf(message); {
	case t == nil:
		return nil
	case t.Kind() == reflect.Pointer:
		return reflect.Zero(t.Elem()).Interface()
	default:
		return reflect.New(t).Interface()
	}
}

func (r *Remote) encodes(message any) bool {
	_, isProto := message.(proto.Message)
	return isProto || slices.ContainsFunc(r.config.Codecs, func(c Codec) bool {
		_, ok := c.TypeName(message)
		return ok
	})
}

func (r *Remote) errTooLarge(n uint64) error {
	return fmt.Errorf("%w: %d bytes, and Config.MaxMessage is %d", spindle.ErrTooLarge, n, r.config.MaxMessage)
}
