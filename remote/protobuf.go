package remote

import (
	"bytes"
	"fmt"

	"github.com/asynkron/protoactor-go/actor"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// encodedNoHost is in the encoding of every message that holds a PID at noHost.
var encodedNoHost = []byte("\x0a\x07" + noHost)

// appendProto gives the PIDs in message that have no address this node's, which
// is what they mean here. The peer would take them for its own.
func appendProto(dst []byte, message proto.Message, own string) ([]byte, error) {
	out, err := proto.MarshalOptions{}.MarshalAppend(dst, message)
	if err != nil || !bytes.Contains(out[len(dst):], encodedNoHost) {
		return out, err
	}
	message = proto.Clone(message)
	err = protorange.Range(message.ProtoReflect(), func(path protopath.Values) error {
		if m, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if pid, ok := m.Interface().(*actor.PID); ok && pid.GetAddress() == noHost {
				pid.Address = own
			}
		}
		return nil
	})
	if err != nil {
		return dst, err
	}
	return proto.MarshalOptions{}.MarshalAppend(dst, message)
}

// protoTypes remembers types, for one reader. It holds only those that the
// program has, so a peer cannot make it grow.
type protoTypes struct {
	lastName string
	last     protoreflect.MessageType
	byName   map[string]protoreflect.MessageType
}

func (t *protoTypes) decode(name, data []byte) (any, error) {
	if t.last == nil || t.lastName != string(name) {
		found, ok := t.byName[string(name)]
		if !ok {
			var err error
			if found, err = protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName(name)); err != nil {
				return nil, fmt.Errorf("unknown type: import its package in this program: %w", err)
			}
			if t.byName == nil {
				t.byName = map[string]protoreflect.MessageType{}
			}
			t.byName[string(name)] = found
		}
		t.last, t.lastName = found, string(found.Descriptor().FullName())
	}
	message := t.last.New().Interface()
	// Merge saves resetting what is new.
	return message, proto.UnmarshalOptions{Merge: true}.Unmarshal(data, message)
}
