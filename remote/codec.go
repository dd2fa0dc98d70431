package remote

import (
	"errors"
	"fmt"
)

// Codec carries messages that are not protobuf. Both nodes list it in
// Config.Codecs. It is called from many goroutines, and an error or a panic in it
// makes one dead letter.
type Codec interface {
	// Name identifies the codec between nodes. It is not empty.
	Name() string
	// TypeName gives the name that Decode needs for message, or false if message
	// is not for this codec.
	TypeName(message any) (name string, ok bool)
	// Append appends the encoding of message to dst.
	Append(dst []byte, message any) ([]byte, error)
	// Decode makes a message from a peer's bytes. It must not keep data.
	Decode(typeName string, data []byte) (any, error)
}

func checkCodecs(codecs []Codec) error {
	seen := map[string]bool{}
	for _, codec := range codecs {
		if codec == nil {
			return errors.New("a codec is nil")
		}
		name := codec.Name()
		if name == "" || len(name) > maxName || seen[name] {
			return fmt.Errorf("codec %T needs a name of its own, of 1 to %d bytes: it has %q", codec, maxName, name)
		}
		seen[name] = true
	}
	return nil
}

// recoverInto turns a panic into an error. It must be deferred directly.
func recoverInto(err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic: %q", fmt.Sprint(value))
	}
}
