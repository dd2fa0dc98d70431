package group

import (
	"fmt"
	"reflect"
	"strings"
)

// signature is what the ranks of a collective have to agree on.
type signature struct {
	kind    callKind
	op      Op
	element reflect.Kind // of a reduction by op
	root    int
	bytes   int
}

type callKind uint

const (
	callBarrier callKind = iota + 1
	callBcast
	callReduce
	callAllReduce
	callGather
	callScatter
	callAllGather
	callAllToAll
	callSplit
	callDup
)

var callNames = [...]string{
	callBarrier: "Barrier", callBcast: "Bcast", callReduce: "Reduce", callAllReduce: "AllReduce", callGather: "Gather",
	callScatter: "Scatter", callAllGather: "AllGather", callAllToAll: "AllToAll", callSplit: "Split", callDup: "Dup",
}

func (k callKind) rooted() bool {
	return k == callBcast || k == callReduce || k == callGather || k == callScatter
}

func (k callKind) String() string {
	if k == 0 || k >= callKind(len(callNames)) {
		return fmt.Sprintf("collective %d", uint(k))
	}
	return callNames[k]
}

// callTag is a signature with the call's number. It is the tag of every message of a
// collective, so each receive checks it for nothing. From the top: 8 bits of the number,
// 4 of the kind, 4 of the operation, 5 of the element, 16 of the root, and 27 of the
// length, of which the first says that the length has been folded to fit.
type callTag uint64

const foldedLength = 1 << 26

func (s *signature) tag(seq uint64) callTag {
	length := s.bytes
	if length >= foldedLength {
		length = foldedLength | length%(foldedLength-5) // a prime, so that round lengths differ
	}
	return callTag(seq<<56 | uint64(s.kind)<<52 | uint64(s.op)<<48 | uint64(s.element)<<43 | uint64(uint16(s.root))<<27 | uint64(length))
}

func (t callTag) isFor(seq uint64) bool { return t != 0 && uint8(t>>56) == uint8(seq) }

func (t callTag) signature() *signature {
	return &signature{
		kind: callKind(t >> 52 & 15), op: Op(t >> 48 & 15), element: reflect.Kind(t >> 43 & 31),
		root: int(uint16(t >> 27)), bytes: int(t & (2*foldedLength - 1)),
	}
}

func (s *signature) String() string {
	if s.kind == callBarrier || s.kind == callSplit || s.kind == callDup {
		return s.kind.String()
	}
	var parts []string
	if s.kind.rooted() {
		parts = append(parts, fmt.Sprintf("root %d", s.root))
	}
	if s.op != 0 {
		parts = append(parts, fmt.Sprintf("%v of %v", s.op, s.element))
	}
	length := fmt.Sprintf("%d bytes", s.bytes)
	if s.bytes >= foldedLength {
		length = fmt.Sprintf("a length of 64 MiB or more with checksum %d", s.bytes-foldedLength)
	}
	return fmt.Sprintf("%v(%s)", s.kind, strings.Join(append(parts, length), ", "))
}
