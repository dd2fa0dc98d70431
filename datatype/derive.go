package datatype

import (
	"fmt"
	"reflect"
	"sync"
)

// derived maps a reflect.Type to its *Layout. The program's types bound it.
var derived sync.Map

// Of returns the layout of one T, which is a basic type, or an array or struct of
// such types to any depth. Unexported fields are part of it; padding and blank
// fields are not packed. Its extent is T's size, so Contiguous(n, l) is a []T of n.
//
// A pointer, string, slice, map, channel, function or interface anywhere in T is
// [ErrPointers], and the error names the field. After the first call for a type,
// Of allocates nothing.
func Of[T any]() (*Layout, error) {
	t := reflect.TypeFor[T]()
	if l := basics[t.Kind()]; l != nil {
		return l, nil
	}
	if l, ok := derived.Load(t); ok {
		return l.(*Layout), nil
	}
	l, err := derive(t, t, "")
	if err != nil {
		return nil, err
	}
	derived.Store(t, l)
	return l, nil
}

// derive returns the layout of t, which path leads to from whole.
func derive(t, whole reflect.Type, path string) (*Layout, error) {
	if l := basics[t.Kind()]; l != nil {
		return l, nil
	}
	b := newBuilder("%s", t)
	switch {
	case t.Size() == 0: // such as [0]func(), which only forbids comparison
	case t.Kind() == reflect.Array:
		element, err := derive(t.Elem(), whole, path+"[0]")
		if err != nil {
			return nil, err
		}
		b.add(part{blocks: 1, blockLen: t.Len(), of: b.use(element)})
	case t.Kind() == reflect.Struct:
		for f := range t.Fields() {
			// A blank field is looked into as well: the collector follows its pointers.
			field, err := derive(f.Type, whole, path+"."+f.Name)
			if err != nil {
				return nil, err
			}
			if f.Name != "_" {
				b.add(part{offset: int(f.Offset), blocks: 1, blockLen: 1, of: b.use(field)})
			}
		}
	case path == "":
		return nil, fmt.Errorf("datatype: %s: %w", t, ErrPointers)
	default:
		return nil, fmt.Errorf("datatype: %s: %s has type %s: %w", whole, path, t, ErrPointers)
	}
	b.room, b.align = span{hi: int(t.Size()), set: true}, t.Align()
	return b.finish()
}
