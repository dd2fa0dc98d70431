//go:build cgo && linux && (amd64 || arm64)

package cu

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spindle-go/spindle/internal/device"
)

// A handle is its version, its process's token and the driver's handle.
const (
	handleVersion = 1
	tokenBytes    = 16
	handleBytes   = 1 + tokenBytes + len(ipcHandle{})
)

// maxExported bounds the handles that are remembered. Memory that the program frees
// itself leaves its entry behind.
const maxExported = 4096

// export keeps an allocation's handle the same, which CUDA does not promise.
type export struct {
	bufferID uint64 // never reused, unlike an address
	handle   ipcHandle
}

// token tells this process from others, where process ids may be equal.
var token = sync.OnceValue(func() []byte { return []byte(rand.Text()[:tokenBytes]) })

var domain = sync.OnceValue(func() string {
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	return "cuda " + strings.TrimSpace(string(boot))
})

// Domain implements device.Driver. It names this run of the kernel.
func (*GPU) Domain() string { return domain() }

// Export implements device.Driver.
func (g *GPU) Export(p uintptr, n int) (device.Allocation, error) {
	a, err := g.attributes(p)
	switch {
	case err != nil:
		return device.Allocation{}, err
	case a[attrShareable] == 0 || a[attrManaged] != 0:
		return device.Allocation{}, errors.New("only memory of cuMemAlloc or cudaMalloc can be shared")
	case a[attrContext] != g.id():
		return device.Allocation{}, errors.New("only memory of the device's primary context can be shared")
	}
	whole, err := g.allocation(p)
	if err == nil {
		err = whole.holds(p, n)
	}
	if err != nil {
		return device.Allocation{}, err
	}
	h, err := g.handleOf(whole.base, a[attrBufferID])
	if err != nil {
		return device.Allocation{}, err
	}
	handle := append(append(append(make([]byte, 0, handleBytes), handleVersion), token()...), h[:]...)
	return device.Allocation{Handle: handle, Base: whole.base, Size: int(whole.size)}, nil
}

func (g *GPU) handleOf(base uintptr, bufferID uint64) (ipcHandle, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if known, ok := g.exported[base]; ok && known.bufferID == bufferID {
		return known.handle, nil
	}
	h, err := g.exportHandle(base)
	if err == nil {
		if len(g.exported) == maxExported {
			clear(g.exported)
		}
		g.exported[base] = export{bufferID, h}
	}
	return h, err
}

// Open implements device.Driver.
func (g *GPU) Open(handle []byte) (base uintptr, size int, err error) {
	switch {
	case len(handle) > 0 && handle[0] != handleVersion:
		return 0, 0, fmt.Errorf("the peer's CUDA handle has version %d, and ours have %d", handle[0], handleVersion)
	case len(handle) != handleBytes:
		return 0, 0, fmt.Errorf("the peer's CUDA handle has %d bytes instead of %d", len(handle), handleBytes)
	case bytes.HasPrefix(handle[1:], token()):
		return 0, 0, errors.New("CUDA opens no handle in the process that made it")
	}
	if base, err = g.openHandle(ipcHandle(handle[1+tokenBytes:])); err != nil {
		return 0, 0, err
	}
	// The size is the driver's word, never the peer's.
	whole, err := g.allocation(base)
	if err == nil {
		err = whole.holds(base, 1)
	}
	if err != nil {
		return 0, 0, errors.Join(err, g.closeHandle(base))
	}
	return base, int(whole.base + whole.size - base), nil
}

// Unmap implements device.Driver.
func (g *GPU) Unmap(base uintptr) error { return g.closeHandle(base) }
