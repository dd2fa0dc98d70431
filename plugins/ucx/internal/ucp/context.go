//go:build cgo && linux && (amd64 || arm64)

package ucp

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"sync/atomic"
	"unsafe"

	"github.com/spindle-go/spindle/plugins/internal/native"
)

// MaxKey is the length of the longest key of a Mapping.
const MaxKey = 512

// Config chooses what a Context uses. An empty list leaves the choice to UCX.
type Config struct {
	// Transports and Devices are as UCX_TLS and UCX_NET_DEVICES.
	Transports, Devices string
	// RMA allows Map and Worker.Direct.
	RMA bool
}

// Context is a set of opened devices. Many goroutines may use it at once.
type Context struct {
	lib       *Library
	c         unsafe.Pointer
	abandoned atomic.Int32
}

// Open makes a context.
func (l *Library) Open(config Config) (*Context, error) {
	transports, devices := C.CString(config.Transports), C.CString(config.Devices)
	defer C.free(unsafe.Pointer(transports))
	defer C.free(unsafe.Pointer(devices))
	var (
		context unsafe.Pointer
		status  C.int
	)
	native.Guard(func() { status = C.sp_context_open(l.c, transports, devices, flag(config.RMA), &context) }) //nolint:gocritic // it objects to what cgo generates
	if err := l.check("open the devices", status); err != nil {
		return nil, err
	}
	return &Context{lib: l, c: context}, nil
}

// Describe returns UCX's account of the context, with a line for each resource.
func (c *Context) Describe() string { return describe(c.lib.c.ucp_context_print_info, c.c) }

// Library is the one that made the context.
func (c *Context) Library() *Library { return c.lib }

// Close follows that of every worker and mapping. An abandoned worker keeps the
// context for good.
func (c *Context) Close() {
	if c.abandoned.Load() == 0 {
		C.sp_context_close(c.lib.c, c.c)
	}
}

// Mapping is memory that is registered with a context's devices.
type Mapping struct {
	// Address and Key are what a peer's Direct needs.
	Address uint64
	Key     []byte

	context *Context
	c       unsafe.Pointer
}

// Map registers mem, which is pinned.
func (c *Context) Map(mem []byte, read, write bool) (*Mapping, error) {
	prot := C.unsigned(C.SP_UCP_MEM_MAP_PROT_LOCAL_READ)
	if read {
		prot |= C.SP_UCP_MEM_MAP_PROT_REMOTE_READ
	}
	if write {
		prot |= C.SP_UCP_MEM_MAP_PROT_LOCAL_WRITE | C.SP_UCP_MEM_MAP_PROT_REMOTE_WRITE
	}
	var handle unsafe.Pointer
	key, length := make([]byte, MaxKey), C.size_t(MaxKey)
	status := C.sp_map(c.lib.c, c.c, address(mem), C.size_t(len(mem)), prot, &handle, chars(key), &length) //nolint:gocritic // it objects to what cgo generates
	if err := c.lib.check("register memory", status); err != nil {
		return nil, err
	}
	return &Mapping{uint64(address(mem)), key[:length], c, handle}, nil
}

// Close makes the key invalid.
func (m *Mapping) Close() error {
	c := m.context
	return c.lib.check("deregister memory", C.sp_unmap(c.lib.c, c.c, m.c))
}
