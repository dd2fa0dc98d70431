//go:build cgo && linux && (amd64 || arm64)

package ibv

// This file has every call into C. On these two architectures integers and
// pointers travel in the same registers, and a function ignores arguments that
// it does not declare, so one prototype serves all. An address that crosses as
// an integer is that of C's memory or of pinned memory.

/*
#cgo LDFLAGS: -ldl
#cgo noescape spindle_ibv_poll
#cgo nocallback spindle_ibv_poll
#cgo nocallback spindle_ibv_post
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uintptr_t word;

// The text of dlerror belongs to the thread, so it is fetched in the same call.
static void *spindle_ibv_load(const char *name, char *why, size_t size) {
	void *library = dlopen(name, RTLD_NOW);
	if (!library) snprintf(why, size, "%s", dlerror());
	return library;
}

static word spindle_ibv_call(word f, word a, word b, word c, word d, word e) {
	return ((word (*)(word, word, word, word, word))f)(a, b, c, d, e);
}

static void spindle_ibv_copy(char *to, word from, size_t size) {
	memcpy(to, (void *)from, size);
}

static int spindle_ibv_post(word f, word qp, word first) {
	void *refused;
	return ((int (*)(void *, void *, void **))f)((void *)qp, (void *)first, &refused);
}

static int spindle_ibv_event(word f, word channel) {
	void *cq, *context;
	errno = EIO;
	return ((int (*)(void *, void **, void **))f)((void *)channel, &cq, &context) ? errno : 0;
}

static int spindle_ibv_poll(word f, word cq, int count, uint64_t *into) {
	return ((int (*)(void *, int, void *))f)((void *)cq, count, into);
}
*/
import "C"

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// errUnsupported says why this build cannot call the library.
var errUnsupported error

// dlopen loads a library for good, and returns a function that finds its
// symbols, or 0.
func dlopen(name string) (func(symbol string) uintptr, error) {
	path := C.CString(name)
	defer C.free(unsafe.Pointer(path))
	var why [512]C.char
	library := C.spindle_ibv_load(path, &why[0], C.size_t(len(why)))
	if library == nil {
		return nil, errors.New(C.GoString(&why[0]))
	}
	return func(symbol string) uintptr {
		text := C.CString(symbol)
		defer C.free(unsafe.Pointer(text))
		return uintptr(C.dlsym(library, text))
	}, nil
}

// call returns the result of f, and errno, which means something only if the
// result says so.
func call(f uintptr, args ...argument) (uintptr, error) {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	var w [5]C.word
	for i, a := range args {
		w[i] = C.word(a.value)
		if a.pointer != nil {
			pinner.Pin(a.pointer)
			w[i] = C.word(uintptr(a.pointer))
		}
	}
	result, errno := C.spindle_ibv_call(C.word(f), w[0], w[1], w[2], w[3], w[4])
	return uintptr(result), errno
}

// peek copies a T, which has no pointers, out of C's memory.
func peek[T any](address uintptr) T {
	var value T
	C.spindle_ibv_copy((*C.char)(unsafe.Pointer(&value)), C.word(address), C.size_t(unsafe.Sizeof(value)))
	return value
}

// The rest allocate nothing.

func direct(f, a, b uintptr) int32 {
	return int32(C.spindle_ibv_call(C.word(f), C.word(a), C.word(b), 0, 0, 0))
}

func event(f, channel uintptr) unix.Errno {
	return unix.Errno(C.spindle_ibv_event(C.word(f), C.word(channel)))
}

func post(f, qp, first uintptr) int {
	return int(C.spindle_ibv_post(C.word(f), C.word(qp), C.word(first)))
}

func poll(f, cq uintptr, into []Completion) int {
	return int(C.spindle_ibv_poll(C.word(f), C.word(cq), C.int(len(into)), (*C.uint64_t)(&into[0].ID)))
}
