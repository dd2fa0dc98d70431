package datatype

import (
	"fmt"
	"strings"
)

// Contiguous is count instances, each one extent after the last.
func Contiguous(count int, of *Layout) (*Layout, error) {
	b := newBuilder("contiguous(%d,%s)", count, of)
	b.add(part{blocks: 1, blockLen: count, of: b.use(of)})
	return b.finish()
}

// Vector is count blocks of blockLen contiguous instances. Each block starts
// stride extents after the last; stride may be zero or negative.
func Vector(count, blockLen, stride int, of *Layout) (*Layout, error) {
	b := newBuilder("vector(%d,%d,%d,%s)", count, blockLen, stride, of)
	b.add(part{blocks: count, blockLen: blockLen, stride: b.product(stride, of.Extent()), of: b.use(of)})
	return b.finish()
}

// HVector is [Vector] with the stride in bytes.
func HVector(count, blockLen, stride int, of *Layout) (*Layout, error) {
	b := newBuilder("hvector(%d,%d,%d,%s)", count, blockLen, stride, of)
	b.add(part{blocks: count, blockLen: blockLen, stride: stride, of: b.use(of)})
	return b.finish()
}

// Indexed is one block for each i, of blockLens[i] contiguous instances, at
// offsets[i] extents. The offsets may come in any order.
func Indexed(blockLens, offsets []int, of *Layout) (*Layout, error) {
	return indexed("indexed", blockLens, offsets, of.Extent(), of)
}

// HIndexed is [Indexed] with the offsets in bytes.
func HIndexed(blockLens, offsets []int, of *Layout) (*Layout, error) {
	return indexed("hindexed", blockLens, offsets, 1, of)
}

func indexed(kind string, blockLens, offsets []int, unit int, of *Layout) (*Layout, error) {
	b := newBuilder("%s(%d blocks,%s)", kind, len(blockLens), of)
	b.use(of)
	if len(blockLens) != len(offsets) {
		b.fail("%d block lengths, but %d offsets", len(blockLens), len(offsets))
		return b.finish()
	}
	for i, n := range blockLens {
		if n < 0 {
			b.fail("block %d has the negative length %d", i, n)
		}
		b.add(part{offset: b.product(offsets[i], unit), blocks: 1, blockLen: n, of: of})
	}
	return b.finish()
}

// Field is one instance of Layout at Offset bytes. For an array, use [Contiguous].
type Field struct {
	Offset int
	Layout *Layout
}

// Struct is the fields in the order given. [Of] derives one from a Go struct.
func Struct(fields ...Field) (*Layout, error) {
	var names []string
	for _, f := range fields[:min(len(fields), maxName)] {
		names = append(names, fmt.Sprintf("%s@%d", f.Layout, f.Offset))
	}
	b := newBuilder("struct(%s)", strings.Join(names, ","))
	for i, f := range fields {
		if f.Layout == nil {
			b.fail("the layout of field %d is nil", i)
		}
		b.add(part{offset: f.Offset, blocks: 1, blockLen: 1, of: b.use(f.Layout)})
	}
	return b.finish()
}

// Resized has the type map of another layout, with the given lower bound and
// extent in bytes. It moves no value: it sets how instances follow each other.
//
// As in MPI, set bounds prevail. A layout made from any that have them takes its
// bounds from those alone, and gets no padding.
func Resized(lower, extent int, of *Layout) (*Layout, error) {
	b := newBuilder("resized(%d,%d,%s)", lower, extent, of)
	b.add(part{blocks: 1, blockLen: 1, of: b.use(of)})
	b.marks = span{lo: lower, hi: b.sum(lower, extent), set: true}
	return b.finish()
}

// Must returns l, and panics if err is not nil. It is for layouts whose
// arguments are constants.
func Must(l *Layout, err error) *Layout {
	if err != nil {
		panic(err)
	}
	return l
}
