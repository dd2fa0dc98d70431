package cuda

import (
	"errors"
	"fmt"
	"sync"

	"github.com/spindle-go/spindle"
	"github.com/spindle-go/spindle/internal/device"
)

// driver is what a Device needs beyond what the engine does.
type driver interface {
	device.Driver
	Alloc(n int) (uintptr, error)
	Free(p uintptr) error
	Check(p uintptr, n int) error
	Synchronize() error
}

// Device is one GPU. Its methods are safe from many goroutines.
type Device struct {
	driver  driver
	ordinal int
	name    string

	mu    sync.Mutex
	sizes map[uintptr]int // of what Alloc has returned and Free has not taken

	stage stage
}

func newDevice(d driver, ordinal int, name string) (*Device, error) {
	pinned, err := d.AllocHost(stageBytes)
	if err != nil {
		return nil, err
	}
	return &Device{driver: d, ordinal: ordinal, name: name, sizes: map[uintptr]int{}, stage: stage{mem: pinned}}, nil
}

// Name returns the GPU's model.
func (d *Device) Name() string { return d.name }

// Alloc returns n bytes of the GPU's memory, which are not cleared. Only Free gives
// them back. For 0 bytes it returns the empty buffer.
func (d *Device) Alloc(n int) (spindle.DeviceBuffer, error) {
	return d.buffer("allocate", n, func() (uintptr, error) {
		p, err := d.driver.Alloc(n)
		if err == nil {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.sizes[p] = n
		}
		return p, err
	})
}

// Wrap names the n bytes at a device address that the program got from CUDA itself,
// as from cudaMalloc, cudaMallocAsync or cudaMallocManaged. It fails unless the
// driver knows them as part of one allocation, which is managed or on this GPU. The
// memory stays the program's, which must not free it while an operation uses it.
func (d *Device) Wrap(address uintptr, n int) (spindle.DeviceBuffer, error) {
	return d.buffer("wrap", n, func() (uintptr, error) {
		if err := d.driver.Check(address, n); err != nil {
			return 0, fmt.Errorf("at %#x: %w", address, err)
		}
		return address, nil
	})
}

func (d *Device) buffer(verb string, n int, find func() (uintptr, error)) (spindle.DeviceBuffer, error) {
	if n == 0 {
		return spindle.DeviceBuffer{}, nil
	}
	p, err := uintptr(0), errNegative
	if n > 0 {
		p, err = find()
	}
	if err != nil {
		return spindle.DeviceBuffer{}, d.failed(verb, n, err)
	}
	return spindle.DeviceBuffer(device.NewBuffer(d.driver, p, n)), nil
}

// Free takes back a whole result of Alloc, which no operation may be using. It does
// nothing to an empty buffer.
func (d *Device) Free(b spindle.DeviceBuffer) error {
	if b.Len() == 0 {
		return nil
	}
	d.mu.Lock()
	ours := d.owns(b) && d.sizes[b.Pointer()] == b.Len()
	if ours {
		delete(d.sizes, b.Pointer())
	}
	d.mu.Unlock()
	if !ours {
		return d.failed("free", b.Len(), errNotAllocated)
	}
	return d.failed("free", b.Len(), d.driver.Free(b.Pointer()))
}

// Synchronize waits until all work that was given to the GPU's primary context has
// ended, the program's own kernels on any stream included.
func (d *Device) Synchronize() error {
	if err := d.driver.Synchronize(); err != nil {
		return fmt.Errorf("cuda: device %d: %w", d.ordinal, err)
	}
	return nil
}

var (
	errNegative     = errors.New("the length is negative")
	errNotAllocated = errors.New("the buffer is no whole result of this device's Alloc, or has been freed")
	errOtherDevice  = errors.New("the buffer is another device's")
)

func (d *Device) owns(b spindle.DeviceBuffer) bool { return device.Buffer(b).Driver() == d.driver }

// failed returns nil if err is.
func (d *Device) failed(verb string, n int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cuda: device %d: %s %d bytes: %w", d.ordinal, verb, n, err)
}
