//go:build cgo && linux && (amd64 || arm64)

package ofi

// This file has every call into C. On these two architectures integers and
// pointers travel alike, and a function ignores arguments that it does not declare.

/*
#cgo nocallback spindle_ofi_call
#cgo nocallback spindle_ofi_data
#include <stdint.h>

typedef uintptr_t word;

static intptr_t spindle_ofi_call(word f, word a, word b, word c, word d, word e, word g, word h, word i, word j) {
	return ((intptr_t (*)(word, word, word, word, word, word, word, word, word))f)(a, b, c, d, e, g, h, i, j);
}

// The pulse is odd during the call.
static intptr_t spindle_ofi_data(word pulse, word f, word a, word b, word c, word d, word e, word g) {
	++*(volatile uint64_t *)pulse;
	intptr_t result = ((intptr_t (*)(word, word, word, word, word, word))f)(a, b, c, d, e, g);
	++*(volatile uint64_t *)pulse;
	return result;
}
*/
import "C"

func call(f uintptr, a [9]uintptr) int {
	return int(C.spindle_ofi_call(C.word(f), C.word(a[0]), C.word(a[1]), C.word(a[2]), C.word(a[3]),
		C.word(a[4]), C.word(a[5]), C.word(a[6]), C.word(a[7]), C.word(a[8])))
}

func callData(pulse, f, a, b, c, d, e, g uintptr) int {
	return int(C.spindle_ofi_data(C.word(pulse), C.word(f), C.word(a), C.word(b), C.word(c), C.word(d), C.word(e), C.word(g)))
}
