package group

import (
	"unsafe"

	"github.com/spindle-go/spindle/datatype"
)

// Invariant: T holds no pointer, and the bytes are a slice of T or a whole buffer of ours or the node's, cut
// at multiples of T's size. So they are aligned, and any bits that a peer puts there
// are harmless to the collector.

func bytesOf[T Number](vals []T) []byte { return memory(vals) }

// typedBytes is [datatype.Bytes] and [datatype.Of] in one look-up.
func typedBytes[T any](vals []T) ([]byte, *datatype.Layout, error) {
	l, err := datatype.Of[T]()
	if err != nil {
		return nil, nil, err
	}
	return memory(vals), l, nil
}

func memory[T any](vals []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(vals))), len(vals)*int(unsafe.Sizeof(vals[0])))
}

// operands returns three equally long, non-empty runs of bytes as elements.
func operands[T any](dst, a, b []byte) (d, x, y []T) {
	n := len(dst) / int(unsafe.Sizeof(d[0]))
	view := func(bytes []byte) []T { return unsafe.Slice((*T)(unsafe.Pointer(&bytes[:len(dst)][0])), n) }
	return view(dst), view(a), view(b)
}
