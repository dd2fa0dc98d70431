package spindle

import "github.com/spindle-go/spindle/internal/device"

// DeviceBuffer is a range of GPU memory, which package cuda makes. Like a slice,
// it is a small value that owns nothing. The zero value is empty.
//
// Spindle does not wait for the program's kernels: those that use a buffer must
// have ended before it is passed to a call, and none may start until the
// operation has completed.
type DeviceBuffer device.Buffer

// Len returns the length in bytes.
func (b DeviceBuffer) Len() int { return device.Buffer(b).Len() }

// Pointer returns the device address of the first byte, which the host cannot
// dereference.
func (b DeviceBuffer) Pointer() uintptr { return device.Buffer(b).Pointer() }

// Slice returns the bytes from from up to to. It panics unless
// 0 <= from <= to <= Len.
func (b DeviceBuffer) Slice(from, to int) DeviceBuffer {
	return DeviceBuffer(device.Buffer(b).Slice(from, to))
}
