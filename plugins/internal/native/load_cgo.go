//go:build cgo && linux && (amd64 || arm64)

package native

// C is given only strings of its own, and a buffer that it does not keep.

/*
#cgo LDFLAGS: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// The text of dlerror belongs to the thread, so it is fetched in the same call.
static uintptr_t spindle_native_load(const char *name, char *why, size_t size) {
	void *library = dlopen(name, RTLD_NOW | RTLD_NODELETE);
	if (!library) snprintf(why, size, "%s", dlerror());
	return (uintptr_t)library;
}

static uintptr_t spindle_native_symbol(uintptr_t library, const char *name, const char *version) {
	return (uintptr_t)(*version ? dlvsym((void *)library, name, version) : dlsym((void *)library, name));
}
*/
import "C"

import (
	"fmt"
	"strings"
	"unsafe"
)

// Supported reports whether this build can load a library.
const Supported = true

// Load opens the library with that file name or path. Its constructors run under
// Guard, so Load is not called from there.
func Load(name string) (*Library, error) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	var why [512]C.char
	var handle C.uintptr_t
	Guard(func() { handle = C.spindle_native_load(text, &why[0], C.size_t(len(why))) })
	if handle == 0 {
		return nil, fmt.Errorf("load %q: %q", name, C.GoString(&why[0]))
	}
	return &Library{name: name, handle: uintptr(handle)}, nil
}

// Symbol returns the address of name. "name@VERSION" asks for that version of it,
// whichever is the default.
func (l *Library) Symbol(name string) (uintptr, error) {
	bare, version, _ := strings.Cut(name, "@")
	b, v := C.CString(bare), C.CString(version)
	defer C.free(unsafe.Pointer(b))
	defer C.free(unsafe.Pointer(v))
	address := C.spindle_native_symbol(C.uintptr_t(l.handle), b, v)
	if address == 0 {
		return 0, fmt.Errorf("%q has no symbol %s", l.name, name)
	}
	return uintptr(address), nil
}

// SetDefault gives a variable a value in C's environment, unless it has one.
// Go keeps a copy of its own, so os.Environ and the children that Go starts do
// not see it. It waits for Guard, under which libraries read the environment, so
// it is not called from there.
func SetDefault(name, value string) {
	guarding.Lock()
	defer guarding.Unlock()
	n, v := C.CString(name), C.CString(value)
	defer C.free(unsafe.Pointer(n))
	defer C.free(unsafe.Pointer(v))
	C.setenv(n, v, 0)
}
