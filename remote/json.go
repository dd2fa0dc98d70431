package remote

import (
	"encoding/json"
	"fmt"
	"reflect"
)

// JSON returns a codec, named "json", for messages of the types in samples. The
// keys name the types between nodes. A message arrives as a pointer if its sample
// is one:
//
//	remote.JSON(map[string]any{"order": &Order{}, "text": ""})
func JSON(samples map[string]any) Codec {
	c := jsonCodec{types: map[string]reflect.Type{}, names: map[reflect.Type]string{}}
	for name, sample := range samples {
		if t := reflect.TypeOf(sample); t != nil {
			c.types[name], c.names[t] = t, name
		}
	}
	return c
}

type jsonCodec struct {
	types map[string]reflect.Type
	names map[reflect.Type]string
}

func (jsonCodec) Name() string { return "json" }

func (c jsonCodec) TypeName(message any) (string, bool) {
	name, ok := c.names[reflect.TypeOf(message)]
	return name, ok
}

func (jsonCodec) Append(dst []byte, message any) ([]byte, error) {
	data, err := json.Marshal(message)
	return append(dst, data...), err
}

func (c jsonCodec) Decode(typeName string, data []byte) (any, error) {
	t, ok := c.types[typeName]
	if !ok {
		return nil, fmt.Errorf("type %q is not among the samples", typeName)
	}
	// A peer's "null" must not become a nil pointer in an actor's hands.
	if t.Kind() == reflect.Pointer {
		message := reflect.New(t.Elem()).Interface()
		return message, json.Unmarshal(data, message)
	}
	value := reflect.New(t)
	err := json.Unmarshal(data, value.Interface())
	return value.Elem().Interface(), err
}
