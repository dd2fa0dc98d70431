// Package cuda makes a [spindle.DeviceBuffer] of an NVIDIA GPU's memory, for
// sends, receives and windows.
//
// It loads the driver's libcuda.so.1 when it is first used. A build needs cgo, but
// no toolkit or header, and a program that imports it starts on any host. It has
// been tested against imitations of the driver only, and has never run on a GPU.
//
// All work happens in a device's primary context, which CUDA's runtime API uses
// too, on a stream that does not wait for the program's. So the kernels that use a
// buffer must have ended before it is passed to any call: see [Device.Synchronize].
package cuda

import (
	"fmt"
	"sync"

	"github.com/spindle-go/spindle/cuda/internal/cu"
)

// library is a loaded driver.
type library struct {
	count func() (int, error)
	open  func(ordinal int) (*Device, error)
}

// The driver is the process's, and so is what has been opened of it.
var (
	loaded = sync.OnceValues(func() (library, error) { return load(cu.Soname) })
	opened struct {
		sync.Mutex
		devices []*Device
	}
)

// Count returns the number of GPUs that this process sees. Where there is none,
// or no driver, the error says what to install or change.
func Count() (int, error) {
	l, err := loaded()
	n := 0
	if err == nil {
		n, err = l.count()
	}
	if err != nil {
		return 0, fmt.Errorf("cuda: %w", err)
	}
	return n, nil
}

// Open returns the GPU with that number, from 0, as cudaSetDevice counts them. It
// returns the same Device each time, which stays open until the process ends.
func Open(ordinal int) (*Device, error) {
	l, err := loaded()
	if err != nil {
		return nil, fmt.Errorf("cuda: %w", err)
	}
	opened.Lock()
	defer opened.Unlock()
	for _, d := range opened.devices {
		if d.ordinal == ordinal {
			return d, nil
		}
	}
	d, err := l.open(ordinal)
	if err != nil {
		return nil, fmt.Errorf("cuda: open device %d: %w", ordinal, err)
	}
	opened.devices = append(opened.devices, d)
	return d, nil
}
