//go:build cgo && linux && (amd64 || arm64)

package cu

import (
	"fmt"
	"sync"

	"github.com/spindle-go/spindle/internal/device"
)

// Library is a driver that has been loaded, for good, and initialised.
type Library struct{ functions }

// Load takes Soname, or a path.
func Load(name string) (*Library, error) {
	f, err := dlopen(name)
	if err == nil {
		err = f.init()
	}
	if err != nil {
		return nil, err
	}
	return &Library{f}, nil
}

// Count returns the number of devices.
func (l *Library) Count() (int, error) { return l.count() }

// GPU is one device, with one stream for all its copies. That stream is
// non-blocking: it neither waits for the program's default stream nor holds it up.
type GPU struct {
	context
	stream  stream
	ordinal int
	name    string

	mu       sync.Mutex
	idle     []*transfer        // at most maxIdle
	exported map[uintptr]export // by base; at most maxExported
}

var _ device.Driver = (*GPU)(nil)

// Open opens a device, which is never closed.
func (l *Library) Open(ordinal int) (*GPU, error) {
	n, err := l.count()
	if err != nil {
		return nil, err
	}
	if ordinal < 0 || ordinal >= n {
		return nil, fmt.Errorf("there is no such device: this process sees %d, numbered from 0", n)
	}
	c, s, name, err := l.open(ordinal)
	if err != nil {
		return nil, err
	}
	return &GPU{context: c, stream: s, ordinal: ordinal, name: name, exported: map[uintptr]export{}}, nil
}

// Name returns the device's model.
func (g *GPU) Name() string { return g.name }

// Synchronize waits for all work in the context, the program's own included.
func (g *GPU) Synchronize() error { return g.synchronize() }

// Alloc returns the address of n > 0 bytes.
func (g *GPU) Alloc(n int) (uintptr, error) { return g.alloc(n) }

// Free takes back a result of Alloc.
func (g *GPU) Free(p uintptr) error {
	g.mu.Lock()
	delete(g.exported, p)
	g.mu.Unlock()
	return g.free(p)
}

// AllocHost implements device.Driver. The memory is pinned for every device.
func (g *GPU) AllocHost(n int) ([]byte, error) { return g.allocHost(n) }

// FreeHost implements device.Driver.
func (g *GPU) FreeHost(mem []byte) error { return g.freeHost(mem) }
