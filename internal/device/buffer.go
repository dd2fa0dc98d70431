package device

import "fmt"

// Buffer is a range of device memory. It owns nothing. The zero value is empty,
// and has no driver.
type Buffer struct {
	driver  Driver
	pointer uintptr
	length  int
}

// NewBuffer names the n >= 0 bytes at p.
func NewBuffer(d Driver, p uintptr, n int) Buffer { return Buffer{d, p, n} }

// Driver returns the driver that reaches the buffer.
func (b Buffer) Driver() Driver { return b.driver }

// Pointer returns the device address of the first byte.
func (b Buffer) Pointer() uintptr { return b.pointer }

// Len returns the length in bytes.
func (b Buffer) Len() int { return b.length }

// Slice returns the bytes from from up to to. It panics where slicing would.
func (b Buffer) Slice(from, to int) Buffer {
	if from < 0 || from > to || to > b.length {
		panic(fmt.Sprintf("spindle: slice bounds [%d:%d] of a device buffer of %d bytes", from, to, b.length))
	}
	return Buffer{b.driver, b.pointer + uintptr(from), to - from}
}
