package group

import (
	"fmt"
	"reflect"
)

// Op says how a reduction combines two numbers.
type Op uint8

// The operations. Integers wrap. Min and Max treat NaN as Go's min and max do, and are
// not for complex numbers. The others are for integers: And, Or and Xor work on bits,
// and the logical ones take all but 0 as true, and give 0 or 1. In a group of one,
// nothing is combined and the values stay as they are.
const (
	Sum Op = iota + 1
	Prod
	Min
	Max
	And
	Or
	Xor
	LogicalAnd
	LogicalOr
	LogicalXor
)

var opNames = [...]string{
	Sum: "Sum", Prod: "Prod", Min: "Min", Max: "Max", And: "And", Or: "Or", Xor: "Xor",
	LogicalAnd: "LogicalAnd", LogicalOr: "LogicalOr", LogicalXor: "LogicalXor",
}

// String returns the name of the constant.
func (op Op) String() string {
	if op == 0 || int(op) >= len(opNames) {
		return fmt.Sprintf("Op(%d)", uint8(op))
	}
	return opNames[op]
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is a number type that is ordered.
type Real interface{ integer | ~float32 | ~float64 }

// Number is any number type.
type Number interface {
	Real | ~complex64 | ~complex128
}

// kernel is an operation on one type, as a loop without a call in it.
type kernel func(dst, a, b []byte)

func (k kernel) merge(dst, a, b []byte) { k(dst, a, b) }

type kernels [len(opNames)]merger

var kernelsByKind = [...]kernels{
	reflect.Int: onIntegers[int](), reflect.Int8: onIntegers[int8](), reflect.Int16: onIntegers[int16](),
	reflect.Int32: onIntegers[int32](), reflect.Int64: onIntegers[int64](),
	reflect.Uint: onIntegers[uint](), reflect.Uint8: onIntegers[uint8](), reflect.Uint16: onIntegers[uint16](),
	reflect.Uint32: onIntegers[uint32](), reflect.Uint64: onIntegers[uint64](), reflect.Uintptr: onIntegers[uintptr](),
	reflect.Float32: onReals[float32](), reflect.Float64: onReals[float64](),
	reflect.Complex64: onNumbers[complex64](), reflect.Complex128: onNumbers[complex128](),
}

// kernelFor returns nil if op is not for that kind of number.
func kernelFor(op Op, element reflect.Kind) merger {
	if int(op) >= len(opNames) {
		return nil
	}
	return kernelsByKind[element][op]
}

func onNumbers[T Number]() kernels {
	return kernels{Sum: kernel(sum[T]), Prod: function[T](func(a, b T) T { return a * b })}
}

func onReals[T Real]() kernels {
	k := onNumbers[T]()
	k[Min], k[Max] = kernel(least[T]), kernel(greatest[T])
	return k
}

func onIntegers[T integer]() kernels {
	truth := func(b bool) T {
		if b {
			return 1
		}
		return 0
	}
	k := onReals[T]()
	k[And] = function[T](func(a, b T) T { return a & b })
	k[Or] = function[T](func(a, b T) T { return a | b })
	k[Xor] = function[T](func(a, b T) T { return a ^ b })
	k[LogicalAnd] = function[T](func(a, b T) T { return truth(a != 0 && b != 0) })
	k[LogicalOr] = function[T](func(a, b T) T { return truth(a != 0 || b != 0) })
	k[LogicalXor] = function[T](func(a, b T) T { return truth((a != 0) != (b != 0)) })
	return k
}

func sum[T Number](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for len(d) >= 4 && len(x) >= 4 && len(y) >= 4 {
		d[0], d[1], d[2], d[3] = x[0]+y[0], x[1]+y[1], x[2]+y[2], x[3]+y[3]
		d, x, y = d[4:], x[4:], y[4:]
	}
	for i := range d {
		d[i] = x[i] + y[i]
	}
}

func least[T Real](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = min(x[i], y[i])
	}
}

func greatest[T Real](dst, a, b []byte) {
	d, x, y := operands[T](dst, a, b)
	for i := range d {
		d[i] = max(x[i], y[i])
	}
}
