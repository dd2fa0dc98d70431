package datatype

import "reflect"

// The basic layouts: one value of the Go type of the same name. Byte is Uint8.
var (
	Bool       = basic[bool]()
	Int        = basic[int]()
	Int8       = basic[int8]()
	Int16      = basic[int16]()
	Int32      = basic[int32]()
	Int64      = basic[int64]()
	Uint       = basic[uint]()
	Uint8      = basic[uint8]()
	Uint16     = basic[uint16]()
	Uint32     = basic[uint32]()
	Uint64     = basic[uint64]()
	Uintptr    = basic[uintptr]()
	Float32    = basic[float32]()
	Float64    = basic[float64]()
	Complex64  = basic[complex64]()
	Complex128 = basic[complex128]()
	Byte       = Uint8
)

// basics is nil for every kind that is composite or holds a pointer.
var basics = [reflect.UnsafePointer + 1]*Layout{
	reflect.Bool: Bool,
	reflect.Int:  Int, reflect.Int8: Int8, reflect.Int16: Int16, reflect.Int32: Int32, reflect.Int64: Int64,
	reflect.Uint: Uint, reflect.Uint8: Uint8, reflect.Uint16: Uint16, reflect.Uint32: Uint32, reflect.Uint64: Uint64,
	reflect.Uintptr: Uintptr,
	reflect.Float32: Float32, reflect.Float64: Float64,
	reflect.Complex64: Complex64, reflect.Complex128: Complex128,
}

func basic[T any]() *Layout {
	t := reflect.TypeFor[T]()
	size := int(t.Size())
	whole := span{hi: size, set: true}
	isBool := t.Kind() == reflect.Bool
	return &Layout{
		name: t.Name(),
		plan: step{count: 1, run: size, bools: isBool}, hasBools: isBool,
		size: size, entries: 1, align: t.Align(), data: whole, room: whole, extent: size,
	}
}
