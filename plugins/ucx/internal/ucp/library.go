//go:build cgo && linux && (amd64 || arm64)

package ucp

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"fmt"
	"reflect"
	"sync"
	"unsafe"

	"github.com/spindle-go/spindle/plugins/internal/native"
)

// defaults are UCX's variables as a Go program needs them. Some are read only
// while the library loads, and a value that the user has set stays.
var defaults = map[string]string{
	// UCX's handlers would take the faults that Go turns into panics, and SIGHUP.
	"UCX_HANDLE_ERRORS": "none", "UCX_ERROR_SIGNALS": "", "UCX_DEBUG_SIGNO": "0",
	// The hooks patch libc under running threads, and miss Go's own system calls.
	"UCX_MEM_EVENTS": "n", "UCX_MEM_MALLOC_HOOKS": "n", "UCX_MEM_MALLOC_RELOC": "n",
	"UCX_MEM_MMAP_HOOK_MODE": "none", "UCX_MEM_CUDA_HOOK_MODE": "none",
	// Without them, no cache learns that an address has other pages.
	"UCX_MEMTYPE_CACHE": "n", "UCX_RCACHE_ENABLE": "n", "UCX_IB_REG_METHODS": "direct",
	// With peer error handling, shared memory is passed over unless it claims these.
	"UCX_MM_ERROR_HANDLING": "y", "UCX_CMA_MEMORY_INVALIDATE": "y",
	// A process cannot take back a write that it has invited another to make.
	"UCX_RNDV_SCHEME": "get_zcopy",
	// The defaults suit a worker that serves many peers.
	"UCX_MM_FIFO_SIZE": "64", "UCX_MM_RX_BUFS_GROW": "80",
	// With peer error handling, TCP takes a system call for each segment of a transfer.
	"UCX_TCP_TX_SEG_SIZE": "256K", "UCX_TCP_RX_SEG_SIZE": "256K", "UCX_TCP_TX_BUFS_GROW": "2", "UCX_TCP_RX_BUFS_GROW": "2",
	"UCX_LOG_LEVEL": "fatal", "UCX_MEM_LOG_LEVEL": "fatal", "UCX_WARN_UNUSED_ENV_VARS": "n", "UCX_VFS_ENABLE": "n",
}

// Library is libucp. It stays loaded.
type Library struct {
	c *C.sp_library
	// Version is such as "1.13.1".
	Version string
	// AbortsMidway says that the library may abort the process if either side
	// leaves while an endpoint connects. Several assertions of 1.13's do.
	AbortsMidway bool
}

// loaded is the process's UCX. The parts of two would find each other by name.
var loaded struct {
	sync.Mutex
	library *Library
	entry   uintptr
	name    string
}

// Load opens the library with that file name or path.
func Load(name string) (*Library, error) {
	loaded.Lock()
	defer loaded.Unlock()
	if loaded.library != nil {
		return loaded.library, sameAsLoaded(name)
	}
	for variable, value := range defaults {
		native.SetDefault(variable, value)
	}
	file, err := native.Load(name)
	if err != nil {
		return nil, err
	}
	table := reflect.TypeFor[C.sp_library]()
	addresses := make([]uintptr, table.NumField())
	for i := range addresses {
		if addresses[i], err = file.Symbol(table.Field(i).Name); err != nil {
			return nil, err
		}
	}
	l := &Library{c: (*C.sp_library)(C.malloc(C.sizeof_sp_library))}
	copy(unsafe.Slice((*uintptr)(unsafe.Pointer(l.c)), len(addresses)), addresses)
	var major, minor, release C.unsigned
	C.sp_version(l.c, &major, &minor, &release)
	l.Version = fmt.Sprintf("%d.%d.%d", major, minor, release)
	l.AbortsMidway = minor == 13
	if major != C.SP_VERSION_MAJOR || minor < C.SP_VERSION_MINOR {
		C.free(unsafe.Pointer(l.c))
		return nil, fmt.Errorf("%q is UCX %s", name, l.Version)
	}
	loaded.library, loaded.entry, loaded.name = l, addresses[0], name
	return l, nil
}

func sameAsLoaded(name string) error {
	if name == loaded.name {
		return nil
	}
	file, err := native.Load(name)
	if err != nil {
		return err
	}
	entry, err := file.Symbol(reflect.TypeFor[C.sp_library]().Field(0).Name)
	if err == nil && entry != loaded.entry {
		err = fmt.Errorf("%q is not the UCX that this process has loaded, %q", name, loaded.name)
	}
	return err
}

func (l *Library) check(what string, status C.int) error {
	if status >= 0 {
		return nil
	}
	return fmt.Errorf("UCX %s: %s: %s", l.Version, what, C.GoString(C.sp_explain(l.c, status)))
}

// describe returns what one of UCX's print functions says of an object.
func describe(printer *[0]byte, object unsafe.Pointer) string {
	text := C.sp_describe(printer, object)
	defer C.free(unsafe.Pointer(text))
	return C.GoString(text)
}

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// chars is for bytes that C uses during one call, and address for pinned ones. Given a
// void pointer, cgo would panic at any Go pointer in the object that the bytes lie in.
func chars(b []byte) *C.char       { return (*C.char)(pointer(b)) }
func address(b []byte) C.uintptr_t { return C.uintptr_t(uintptr(pointer(b))) }

func flag(b bool) C.int {
	if b {
		return 1
	}
	return 0
}

// Word returns the first 8 bytes of b as a word, or nil if they are not aligned.
func Word(b []byte) *uint64 {
	if len(b) < 8 || address(b)%8 != 0 {
		return nil
	}
	return (*uint64)(pointer(b))
}
