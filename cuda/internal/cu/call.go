//go:build cgo && linux && (amd64 || arm64)

package cu

// This file has every call into C. The driver keeps no pointer to Go's memory: it
// gets them for results only, and the host's side of a copy is its own memory.
// Its handles and addresses cross as integers, which Go never dereferences.

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

// On these two architectures an object's handle, a device address and a size are all this.
typedef uint64_t word;
typedef struct { unsigned char bytes[64]; } ipc_handle;

// Where a name has a suffix, the plain symbol is an older function with other types or rules.
#define FUNCTIONS(X) \
	X(cuGetErrorName, int, const char **) \
	X(cuInit, unsigned) \
	X(cuDeviceGetCount, int *) \
	X(cuDeviceGet, int *, int) \
	X(cuDeviceGetName, char *, int, int) \
	X(cuDeviceGetAttribute, int *, int, int) \
	X(cuDevicePrimaryCtxRetain, word *, int) \
	X(cuDevicePrimaryCtxRelease_v2, int) \
	X(cuCtxPushCurrent_v2, word) \
	X(cuCtxPopCurrent_v2, word *) \
	X(cuCtxSynchronize, void) \
	X(cuThreadExchangeStreamCaptureMode, int *) \
	X(cuStreamCreate, word *, unsigned) \
	X(cuStreamSynchronize, word) \
	X(cuEventCreate, word *, unsigned) \
	X(cuEventRecord, word, word) \
	X(cuEventQuery, word) \
	X(cuEventSynchronize, word) \
	X(cuEventDestroy_v2, word) \
	X(cuMemAlloc_v2, word *, word) \
	X(cuMemFree_v2, word) \
	X(cuMemHostAlloc, void **, word, unsigned) \
	X(cuMemFreeHost, void *) \
	X(cuMemcpyDtoHAsync_v2, void *, word, word, word) \
	X(cuMemcpyHtoDAsync_v2, word, const void *, word, word) \
	X(cuMemcpyDtoDAsync_v2, word, word, word, word) \
	X(cuMemGetAddressRange_v2, word *, word *, word) \
	X(cuPointerGetAttributes, unsigned, int *, void **, word) \
	X(cuIpcGetMemHandle, ipc_handle *, word) \
	X(cuIpcOpenMemHandle_v2, word *, ipc_handle, unsigned) \
	X(cuIpcCloseMemHandle, word)

#define FIELD(name, ...) int (*name)(__VA_ARGS__);
typedef struct { FUNCTIONS(FIELD) } functions;
typedef struct { functions *f; word context; } place;

enum {
	UNIFIED_ADDRESSING = 41, CAPTURE_RELAXED = 2, STREAM_NON_BLOCKING = 1, HOST_PORTABLE = 1,
	EVENT_BLOCKING_SYNC = 1, EVENT_DISABLE_TIMING = 2, LAZY_PEER_ACCESS = 1, MAX_ATTRIBUTES = 16,
};

// The text of dlerror belongs to the thread, so it is fetched in the same call.
static void *cu_load(const char *name, char *why, size_t size) {
	void *library = dlopen(name, RTLD_NOW);
	if (!library) snprintf(why, size, "%s", dlerror());
	return library;
}

#define FIND(name, ...) if (!(f->name = dlsym(library, #name))) return #name;
static const char *cu_find(void *library, functions *f) { FUNCTIONS(FIND) return NULL; }

static const char *cu_error_name(functions *f, int code) {
	const char *name = NULL;
	return f->cuGetErrorName(code, &name) ? NULL : name;
}

static int cu_init(functions *f) { return f->cuInit(0); }
static int cu_count(functions *f, int *n) { return f->cuDeviceGetCount(n); }
static int cu_device(functions *f, int *device, int ordinal) { return f->cuDeviceGet(device, ordinal); }
static int cu_name(functions *f, char *name, int size, int device) { return f->cuDeviceGetName(name, size, device); }
static int cu_unified(functions *f, int *is, int device) { return f->cuDeviceGetAttribute(is, UNIFIED_ADDRESSING, device); }
static int cu_retain(functions *f, word *context, int device) { return f->cuDevicePrimaryCtxRetain(context, device); }
static int cu_release(functions *f, int device) { return f->cuDevicePrimaryCtxRelease_v2(device); }

// IN makes a call in the context. Without the relaxed mode, some calls would fail,
// and spoil the capture, while another thread of the program captures a graph.
#define IN(p, call) { \
	int result = p.f->cuCtxPushCurrent_v2(p.context); \
	if (result) return result; \
	int mode = CAPTURE_RELAXED; \
	int relaxed = !p.f->cuThreadExchangeStreamCaptureMode(&mode); \
	result = p.f->call; \
	if (relaxed) p.f->cuThreadExchangeStreamCaptureMode(&mode); \
	word popped; \
	p.f->cuCtxPopCurrent_v2(&popped); \
	return result; \
}

static int cu_synchronize(place p) IN(p, cuCtxSynchronize())
static int cu_stream(place p, word *stream) IN(p, cuStreamCreate(stream, STREAM_NON_BLOCKING))
static int cu_drain(place p, word stream) IN(p, cuStreamSynchronize(stream))
static int cu_event(place p, word *event) IN(p, cuEventCreate(event, EVENT_BLOCKING_SYNC | EVENT_DISABLE_TIMING))
static int cu_record(place p, word event, word stream) IN(p, cuEventRecord(event, stream))
static int cu_query(place p, word event) IN(p, cuEventQuery(event))
static int cu_wait(place p, word event) IN(p, cuEventSynchronize(event))
static int cu_destroy(place p, word event) IN(p, cuEventDestroy_v2(event))
static int cu_alloc(place p, word *address, word n) IN(p, cuMemAlloc_v2(address, n))
static int cu_free(place p, word address) IN(p, cuMemFree_v2(address))
static int cu_alloc_host(place p, void **mem, word n) IN(p, cuMemHostAlloc(mem, n, HOST_PORTABLE))
static int cu_free_host(place p, void *mem) IN(p, cuMemFreeHost(mem))
static int cu_to_host(place p, void *dst, word src, word n, word stream) IN(p, cuMemcpyDtoHAsync_v2(dst, src, n, stream))
static int cu_to_device(place p, word dst, void *src, word n, word stream) IN(p, cuMemcpyHtoDAsync_v2(dst, src, n, stream))
static int cu_move(place p, word dst, word src, word n, word stream) IN(p, cuMemcpyDtoDAsync_v2(dst, src, n, stream))
static int cu_range(place p, word *base, word *size, word address) IN(p, cuMemGetAddressRange_v2(base, size, address))
static int cu_export(place p, ipc_handle *handle, word base) IN(p, cuIpcGetMemHandle(handle, base))
static int cu_open(place p, word *base, ipc_handle *handle) IN(p, cuIpcOpenMemHandle_v2(base, *handle, LAZY_PEER_ACCESS))
static int cu_close(place p, word base) IN(p, cuIpcCloseMemHandle(base))

// A value is 1 to 8 bytes wide. A zeroed little-endian word takes any of them.
static int cu_attributes(place p, unsigned n, int *names, word *values, word address) {
	void *into[MAX_ATTRIBUTES];
	for (unsigned i = 0; i < n; i++) into[i] = &values[i];
	IN(p, cuPointerGetAttributes(n, names, into, address))
}
*/
import "C"

import (
	"errors"
	"fmt"
	"unsafe"
)

// functions are a library's. It is never unloaded, so they are never freed.
type functions struct{ f *C.functions }

// context makes calls in one device's primary context.
type context struct {
	functions
	place C.place
}

type (
	stream    C.word
	event     C.word
	ipcHandle [C.sizeof_ipc_handle]byte
)

func dlopen(name string) (functions, error) {
	path := C.CString(name)
	defer C.free(unsafe.Pointer(path))
	var why [512]C.char
	library := C.cu_load(path, &why[0], C.size_t(len(why)))
	if library == nil {
		return functions{}, fmt.Errorf("cannot load the driver (%s): %s", C.GoString(&why[0]), installDriver)
	}
	f := (*C.functions)(C.malloc(C.sizeof_functions))
	if missing := C.cu_find(library, f); missing != nil {
		C.free(unsafe.Pointer(f))
		return functions{}, fmt.Errorf("%s lacks %s: install a driver for CUDA 11.1 or later", name, C.GoString(missing))
	}
	return functions{f}, nil
}

func (f functions) check(call string, result C.int) error {
	if result == 0 {
		return nil
	}
	return &callError{call: call, code: int(result), name: C.GoString(C.cu_error_name(f.f, result))}
}

func (f functions) init() error { return f.check("cuInit", C.cu_init(f.f)) }

func (f functions) count() (int, error) {
	var n C.int
	err := f.check("cuDeviceGetCount", C.cu_count(f.f, &n))
	return int(n), err
}

// open retains a device's primary context, and makes a stream in it.
func (f functions) open(ordinal int) (c context, s stream, name string, err error) {
	var device, unified C.int
	var text [256]C.char
	c = context{f, C.place{f: f.f}}
	if err = f.check("cuDeviceGet", C.cu_device(f.f, &device, C.int(ordinal))); err == nil {
		err = f.check("cuDeviceGetName", C.cu_name(f.f, &text[0], C.int(len(text)-1), device))
	}
	if err == nil {
		err = f.check("cuDeviceGetAttribute", C.cu_unified(f.f, &unified, device))
	}
	if err == nil && unified == 0 {
		err = errors.New("it lacks unified addressing")
	}
	if err == nil {
		err = f.check("cuDevicePrimaryCtxRetain", C.cu_retain(f.f, &c.place.context, device))
	}
	if err != nil {
		return context{}, 0, "", err
	}
	if err = f.check("cuStreamCreate", C.cu_stream(c.place, (*C.word)(&s))); err != nil {
		return context{}, 0, "", errors.Join(err, f.check("cuDevicePrimaryCtxRelease", C.cu_release(f.f, device)))
	}
	return c, s, C.GoString(&text[0]), nil
}

func (c *context) id() uint64 { return uint64(c.place.context) }

func (c *context) synchronize() error { return c.check("cuCtxSynchronize", C.cu_synchronize(c.place)) }

func (c *context) drain(s stream) error {
	return c.check("cuStreamSynchronize", C.cu_drain(c.place, C.word(s)))
}

func (c *context) newEvent() (e event, err error) {
	err = c.check("cuEventCreate", C.cu_event(c.place, (*C.word)(&e)))
	return e, err
}

func (c *context) record(e event, s stream) error {
	return c.check("cuEventRecord", C.cu_record(c.place, C.word(e), C.word(s)))
}

func (c *context) query(e event) (ended bool, err error) {
	result := C.cu_query(c.place, C.word(e))
	if result == codeNotReady {
		return false, nil
	}
	return true, c.check("cuEventQuery", result)
}

func (c *context) wait(e event) error {
	return c.check("cuEventSynchronize", C.cu_wait(c.place, C.word(e)))
}

func (c *context) destroy(e event) error {
	return c.check("cuEventDestroy", C.cu_destroy(c.place, C.word(e)))
}

func (c *context) alloc(n int) (uintptr, error) {
	var p C.word
	err := c.check("cuMemAlloc", C.cu_alloc(c.place, &p, C.word(n)))
	return uintptr(p), err
}

func (c *context) free(p uintptr) error { return c.check("cuMemFree", C.cu_free(c.place, C.word(p))) }

func (c *context) allocHost(n int) ([]byte, error) {
	var mem unsafe.Pointer
	result := C.cu_alloc_host(c.place, &mem, C.word(n)) //nolint:gocritic // it sees the pointer check that cgo generates
	if err := c.check("cuMemHostAlloc", result); err != nil {
		return nil, err
	}
	return unsafe.Slice((*byte)(mem), n), nil
}

func first(pinned []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(pinned)) }

func (c *context) freeHost(mem []byte) error {
	return c.check("cuMemFreeHost", C.cu_free_host(c.place, first(mem)))
}

// The copies name their direction. cuMemcpyAsync would guess it, and take a device
// address that has been freed for the host's.

func (c *context) toHost(dst []byte, src uintptr, s stream) error {
	return c.check("cuMemcpyDtoHAsync", C.cu_to_host(c.place, first(dst), C.word(src), C.word(len(dst)), C.word(s)))
}

func (c *context) toDevice(dst uintptr, src []byte, s stream) error {
	return c.check("cuMemcpyHtoDAsync", C.cu_to_device(c.place, C.word(dst), first(src), C.word(len(src)), C.word(s)))
}

func (c *context) move(dst, src uintptr, n int, s stream) error {
	return c.check("cuMemcpyDtoDAsync", C.cu_move(c.place, C.word(dst), C.word(src), C.word(n), C.word(s)))
}

func (c *context) allocation(p uintptr) (extent, error) {
	var base, size C.word
	err := c.check("cuMemGetAddressRange", C.cu_range(c.place, &base, &size, C.word(p)))
	return extent{uintptr(base), uintptr(size)}, err
}

func (c *context) attributes(p uintptr) (a attributes, err error) {
	const _ = uint(C.MAX_ATTRIBUTES - len(a))
	var names [len(a)]C.int
	for i, name := range attributeNames {
		names[i] = C.int(name)
	}
	err = c.check("cuPointerGetAttributes", C.cu_attributes(c.place, C.unsigned(len(a)), &names[0], (*C.word)(&a[0]), C.word(p)))
	return a, err
}

func (c *context) exportHandle(base uintptr) (h ipcHandle, err error) {
	err = c.check("cuIpcGetMemHandle", C.cu_export(c.place, (*C.ipc_handle)(unsafe.Pointer(&h)), C.word(base)))
	return h, err
}

func (c *context) openHandle(h ipcHandle) (uintptr, error) {
	var base C.word
	err := c.check("cuIpcOpenMemHandle", C.cu_open(c.place, &base, (*C.ipc_handle)(unsafe.Pointer(&h))))
	return uintptr(base), err
}

func (c *context) closeHandle(base uintptr) error {
	return c.check("cuIpcCloseMemHandle", C.cu_close(c.place, C.word(base)))
}
